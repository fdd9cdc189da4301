//! `flow open`.

use clap::Args;
use flowstate_runtime::replace_file;
use flowstate_server::ServerUrl;
use url::Url;

use crate::failure::{Failure, Outcome};
use crate::flags::{ADDRESS, ConfigFlag, Db, text_or};
use crate::service::Folder;
use crate::terminal;

/// Open the console in a browser, and sign that browser in
///
/// The console has what waits for you, the runs, the saved workflows and the settings. The service serves it, and so
/// does `flow server`. A server on another machine asks you to sign in.
#[derive(Args)]
pub(crate) struct Open {
    /// Open this run
    #[arg(value_name = "ID")]
    workflow_id: Option<String>,

    /// Print the link, and open nothing. Whoever has it can approve and grant as you
    #[arg(long)]
    print: bool,

    /// Make a new token first, which signs every other browser out
    #[arg(long)]
    new_token: bool,

    /// A `flow server`, in place of the service [env: FLOWSTATE_ADDRESS]
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "db")]
    address: Option<String>,

    #[command(flatten)]
    config: ConfigFlag,

    #[command(flatten)]
    db: Db,
}

impl Open {
    pub(crate) fn run(self) -> Outcome {
        let (base, config) = self.server()?;
        let is_here = ServerUrl::parse(&base).is_ok_and(|url| url.is_loopback());
        let mut url = Url::parse(&base).map_err(|error| Failure::new(format!("cannot open {base}: {error}")))?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.clear().push("console").extend(self.workflow_id.as_deref().map_or(vec![""], |id| vec!["runs", id]));
        }
        let shown = url.to_string();
        let editor = flowstate_runtime::Editor::open(config.as_deref())?;
        if is_here {
            url.set_fragment(Some(&format!("token={}", editor.operator_token(self.new_token)?)));
        }
        if self.print {
            return terminal::answer(url);
        }

        // Other users can read a program's arguments, so the browser is given a file that only its owner can read.
        let page = editor.config().beside("open.html");
        let link = quick_xml::escape::escape(url.as_str());
        replace_file(
            &page,
            format!(
                "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={link}\"><a href=\"{link}\">Open the console</a>\n"
            ),
        )?;
        drop(editor);
        let advice = "`flow open --print` gives a link to paste into one";
        open::that_detached(&page)
            .map_err(|error| Failure::new(format!("cannot start a browser: {error}; {advice}")))?;
        terminal::answer(format_args!("opening {shown}"))?;
        terminal::note(&format!("if no browser shows it, {advice}"));
        Ok(())
    }

    /// Where the console is, and the configuration whose token it takes.
    fn server(&self) -> Outcome<(String, Option<std::path::PathBuf>)> {
        let Some(address) = text_or(self.address.as_ref(), ADDRESS)?.filter(|_| self.db.flag().is_none()) else {
            let Some(state) = Folder::beside(&self.db.path()?).state() else {
                return Err(Failure::new(format!("the service is not up; `flow up{}` starts it", self.db.words()?)));
            };
            return Ok((state.url, Some(state.config)));
        };
        let url = ServerUrl::parse(&address).map_err(|why| Failure::new(format!("cannot use {address}: {why}")))?;
        Ok((url.to_string(), self.config.path()))
    }
}
