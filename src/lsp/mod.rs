//! The language server: reads an editor's messages, and answers them from the files that it has open.

mod actions;
mod complete;
mod diagnostics;
mod expression;
mod hover;
mod navigate;
mod rename;
mod test_files;
mod text;
mod workspace;

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};

use flowstate_engine::Catalog;
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, json};

use self::workspace::Workspace;
use crate::failure::{Failure, Outcome};
use crate::flags::CatalogFlags;

/// Far more than the largest file that is checked, so that opening a larger one gives a diagnostic.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_HEADER_BYTES: u64 = 8 << 10;

enum Event {
    Message(io::Result<Option<Message>>),
    Catalog(Outcome<Catalog>),
}

#[derive(Default)]
struct Server {
    workspace: Workspace,
    /// The files whose diagnostics may be out of date, most urgent first.
    stale: VecDeque<String>,
    /// What the editor is told once it is ready.
    complaint: Option<String>,
    is_ready: bool,
    is_shut_down: bool,
}

/// Serves until the editor says `exit`, or closes stdin.
pub(crate) fn serve(flags: CatalogFlags) -> Outcome {
    let (sender, events) = mpsc::channel();
    // MCP servers can take a minute to start, and the editor should not wait for them.
    spawn(&sender, move |sender| _ = sender.send(Event::Catalog(flags.catalog())))?;
    spawn(&sender, |sender| {
        loop {
            let message = read_message(&mut io::stdin().lock());
            let is_last = !matches!(message, Ok(Some(_)));
            if sender.send(Event::Message(message)).is_err() || is_last {
                break;
            }
        }
    })?;
    let mut server = Server::default();
    loop {
        // Files are checked only while no message waits, so fast typing checks only the latest text.
        let event = match events.try_recv() {
            Ok(event) => event,
            Err(_) if server.check_next()? => continue,
            Err(_) => events.recv().map_err(Failure::new)?,
        };
        match event {
            Event::Catalog(catalog) => {
                server.workspace.catalog = Some(catalog.unwrap_or_else(|failure| {
                    server.complaint = Some(format!("flow knows only its built-in tasks: {}", failure.reason()));
                    Catalog::builtin()
                }));
                server.recheck(None);
            }
            Event::Message(Ok(Some(Message::Request(request)))) => send(server.answer(request))?,
            Event::Message(Ok(Some(Message::Notification(note)))) if note.method == "exit" => {
                return if server.is_shut_down { Ok(()) } else { Err(Failure::Shown) };
            }
            Event::Message(Ok(Some(Message::Notification(note)))) => server.hear(&note)?,
            Event::Message(Ok(Some(Message::Response(_)))) => {}
            Event::Message(Ok(None)) => return Ok(()),
            Event::Message(Err(error)) => {
                return Err(Failure::new(format!(
                    "stdin is not the language server protocol ({error}); let your editor start `flow lsp`"
                )));
            }
        }
    }
}

/// Checks the length that the header gives, because `Message::read` would allocate any.
fn read_message(input: &mut impl BufRead) -> io::Result<Option<Message>> {
    let mut header = String::new();
    let mut limited = input.by_ref().take(MAX_HEADER_BYTES);
    while limited.read_line(&mut header)? > 0 && header.ends_with("\r\n") && !header.ends_with("\r\n\r\n") {}
    let is_too_long = |line: &str| {
        line.split_once(": ").is_some_and(|(name, value)| {
            name.eq_ignore_ascii_case("content-length") && value.parse::<u64>().is_ok_and(|it| it > MAX_MESSAGE_BYTES)
        })
    };
    if limited.limit() == 0 || header.lines().any(is_too_long) {
        return Err(io::Error::other(format!("a message may have {} MiB", MAX_MESSAGE_BYTES >> 20)));
    }
    Message::read(&mut header.as_bytes().chain(input))
}

fn spawn(sender: &Sender<Event>, work: impl FnOnce(Sender<Event>) + Send + 'static) -> Outcome {
    let sender = sender.clone();
    let thread = std::thread::Builder::new().stack_size(flowstate_api::STACK_BYTES).spawn(|| work(sender));
    thread.map(drop).map_err(Failure::no_thread)
}

fn send(message: impl Into<Message>) -> Outcome {
    message
        .into()
        .write(&mut io::stdout().lock())
        .map_err(|error| Failure::new(format!("cannot write to the editor: {error}")))
}

fn publish(params: Value) -> Outcome {
    send(Notification::new("textDocument/publishDiagnostics".into(), params))
}

impl Server {
    fn answer(&mut self, Request { id, method, params }: Request) -> Response {
        let refuse = |code: ErrorCode, message: String| Response::new_err(id.clone(), code as i32, message);
        let handler = match method.as_str() {
            _ if self.is_shut_down => return refuse(ErrorCode::InvalidRequest, "the server has been shut down".into()),
            "initialize" => return Response::new_ok(id, capabilities()),
            "shutdown" => {
                self.is_shut_down = true;
                return Response::new_ok(id, ());
            }
            "textDocument/completion" => complete::complete,
            "textDocument/hover" => hover::hover,
            "textDocument/definition" => navigate::definition,
            "textDocument/references" => navigate::references,
            "textDocument/documentSymbol" => navigate::symbols,
            "textDocument/prepareRename" => rename::prepare,
            "textDocument/rename" => rename::rename,
            "textDocument/formatting" => actions::formatting,
            "textDocument/codeAction" => actions::code_actions,
            _ => return refuse(ErrorCode::MethodNotFound, format!("flow does not serve {method}")),
        };
        let Some(query) = self.workspace.query(&params) else { return Response::new_ok(id, ()) };
        // An editor stops restarting a server that keeps crashing, so a bug fails only its own request.
        match catch_unwind(AssertUnwindSafe(|| handler(&query))) {
            Ok(Ok(result)) => Response::new_ok(id, result),
            Ok(Err(refusal)) => refuse(ErrorCode::RequestFailed, refusal.0),
            Err(_) => refuse(ErrorCode::InternalError, "flow failed on this request; please report it".into()),
        }
    }

    fn hear(&mut self, Notification { method, params }: &Notification) -> Outcome {
        let document = &params["textDocument"];
        let uri = document["uri"].as_str().unwrap_or_default();
        let text = match method.as_str() {
            "initialized" => {
                self.is_ready = true;
                return Ok(());
            }
            "textDocument/didOpen" => document["text"].as_str(),
            "textDocument/didChange" => {
                params["contentChanges"].as_array().and_then(|changes| changes.last()?["text"].as_str())
            }
            "textDocument/didClose" => {
                self.workspace.close(uri);
                publish(json!({"uri": uri, "diagnostics": []}))?;
                None
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => None,
            _ => return Ok(()),
        };
        if let Some(text) = text {
            self.workspace.update(uri, text, document["version"].as_i64());
        }
        self.recheck(Some(uri));
        Ok(())
    }

    /// Any open file may call, import or test the one that changed.
    fn recheck(&mut self, changed: Option<&str>) {
        self.stale = self.workspace.open.keys().cloned().collect();
        self.stale.make_contiguous().sort_by_key(|uri| Some(uri.as_str()) != changed);
    }

    /// Publishes one file's diagnostics, and says whether there was one to check.
    fn check_next(&mut self) -> Outcome<bool> {
        if let Some(message) = self.complaint.take_if(|_| self.is_ready) {
            send(Notification::new("window/showMessage".into(), json!({"type": 2, "message": message})))?;
        }
        let Some(uri) = self.stale.pop_front() else { return Ok(false) };
        let file = &self.workspace.open[&uri];
        if let Ok(found) = catch_unwind(AssertUnwindSafe(|| diagnostics::check(&self.workspace, file))) {
            publish(
                json!({"uri": uri, "version": file.version, "diagnostics": Vec::from_iter(found.into_iter().map(|it| it.shown))}),
            )?;
        }
        Ok(true)
    }
}

fn capabilities() -> Value {
    json!({
        "serverInfo": {"name": "flow", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            "positionEncoding": "utf-16",
            // Each change carries the whole text.
            "textDocumentSync": {"openClose": true, "change": 1, "save": true},
            "completionProvider": {"triggerCharacters": [".", "{"]},
            "hoverProvider": true,
            "definitionProvider": true,
            "referencesProvider": true,
            "documentSymbolProvider": true,
            "renameProvider": {"prepareProvider": true},
            "documentFormattingProvider": true,
            "codeActionProvider": {"codeActionKinds": [actions::QUICK_FIX, actions::FIX_ALL]},
        },
    })
}
