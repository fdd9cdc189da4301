//! Neovim drives `flow lsp`, with the set-up that the docs give.

use std::process::{Command, Stdio};
use std::{env, fs};

use crate::support::{Project, code_blocks, repository};

const WORKFLOW: &str = "edition: v2026.4
name: sample
steps:
  - id: fetch
    http: {url: 'https://a.example'}
  - {id: say, log: {message: 'é🦀 ${steps.fetsh.status_code}'}}
";

const SESSION: &str = "
local function wait(what, condition) assert(vim.wait(60000, condition, 10), 'no ' .. what) end
local function has(text) return function() return vim.fn.getline(6):find(text, 1, true) ~= nil end end
local function faults() return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR }) end
vim.cmd('filetype on')
vim.cmd.edit('workflow.yaml')

wait('diagnostic', function() return #faults() == 1 end)
local underlined = vim.fn.getline(6):sub(faults()[1].col + 1, faults()[1].end_col)
assert(underlined == 'fetsh' or underlined == 'steps.fetsh', underlined)

vim.api.nvim_win_set_cursor(0, { 6, faults()[1].col })
vim.lsp.buf.code_action({ apply = true, context = { only = { 'quickfix' } } })
wait('quick fix', has('steps.fetch.'))
wait('clean file', function() return #faults() == 0 end)

vim.api.nvim_win_set_cursor(0, { 6, vim.fn.getline(6):find('status_code') - 1 })
local answers = vim.lsp.buf_request_sync(0, 'textDocument/completion', vim.lsp.util.make_position_params(0, 'utf-16'), 60000)
local body = vim.iter(select(2, next(answers)).result):find(function(item) return item.label == 'body' end)
vim.lsp.util.apply_text_edits({ body.textEdit }, vim.api.nvim_get_current_buf(), 'utf-16')

vim.api.nvim_win_set_cursor(0, { 4, 9 })
vim.lsp.buf.rename('download')
wait('rename', has('steps.download.'))
vim.cmd.write()
";

#[test]
#[ignore = "needs Neovim from outside/install; .ci/run has it"]
fn neovim_gets_a_diagnostic_a_quick_fix_a_completion_and_a_rename() {
    let project = Project::new();
    let set_up = code_blocks(include_str!("../../../docs/editing.md"), "lua").next().unwrap();
    project.write("workflow.yaml", WORKFLOW.replace('\n', "\r\n")).write("session.lua", format!("{set_up}\n{SESSION}"));
    let flow = project.command(&[]);
    let path = std::path::Path::new(flow.get_program()).with_file_name("");
    let mut neovim = Command::new(repository("target/outside/neovim/bin/nvim"));
    neovim.args(["--headless", "--clean", "-l", "session.lua"]).current_dir(project.path("")).stdin(Stdio::null());
    neovim.env_clear().envs(flow.get_envs().filter_map(|(name, value)| Some((name, value?))));
    neovim.env("HOME", project.path("")).env("PATH", env::join_paths([path]).unwrap());
    let output = neovim.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected = WORKFLOW.replace("fetsh.status_code", "download.body").replace("fetch", "download");
    assert_eq!(fs::read_to_string(project.path("workflow.yaml")).unwrap(), expected.replace('\n', "\r\n"));
}
