//! Showing a message on this machine's desktop, with the program that each system has for it.
//!
//! It has no link, because other users of the machine can read a program's arguments.

use std::process::Stdio;

use tokio::process::Command;

use super::Undelivered;
use super::message::Message;
use super::send::{TIME_LIMIT, escape_markup};

const LISTED: usize = 3;

/// It reads the texts from variables, so that they are never script.
const TOAST: &str = "$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; \
    $toast = $manager::GetTemplateContent('ToastText02'); \
    $lines = $toast.GetElementsByTagName('text'); \
    $lines.Item(0).InnerText = $env:FLOWSTATE_TITLE; \
    $lines.Item(1).InnerText = $env:FLOWSTATE_TEXT; \
    $manager::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe').Show($toast)";

pub(super) async fn show(message: &Message) -> Result<(), Undelivered> {
    let title = format!("Flowstate: {}", message.title());
    let mut text = Vec::from_iter(message.paragraphs(LISTED).into_iter().map(|(text, _)| text)).join("\n");
    if message.count() == 1 && message.topic.is_some() {
        text += "\nTo see it: flow open";
    }
    let mut command;
    if cfg!(target_os = "macos") {
        command = Command::new("osascript");
        let script = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];
        command.args(script.into_iter().flat_map(|line| ["-e", line])).args([title, text]);
    } else if cfg!(windows) {
        command = Command::new("powershell");
        command.args(["-NoProfile", "-NonInteractive", "-Command", TOAST]);
        command.env("FLOWSTATE_TITLE", title).env("FLOWSTATE_TEXT", text);
    } else {
        command = Command::new("notify-send");
        // It reads backslashes in the body as escapes.
        command.args(["--app-name=Flowstate", "--", &title, &escape_markup(&text).replace('\\', "\\\\")]);
    }
    let program = command.as_std().get_program().display().to_string();
    let running = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).status();
    Err(Undelivered::new(match tokio::time::timeout(TIME_LIMIT, running).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(Ok(status)) => format!("`{program}` failed ({status}); it needs a desktop session"),
        Ok(Err(error)) => format!("`{program}` cannot be started: {error}; install it (libnotify has it on Linux)"),
        Err(_) => format!("`{program}` did not end in time"),
    }))
}
