//! HTTP/2, against a server that answers each request with the frames that a test chooses.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flowstate_engine::ErrorKind::{Upstream, UpstreamUnknown};
use flowstate_engine::SideEffect::{NotApplied, Unknown};
use flowstate_tasks::Tasks;
use rustls::version::TLS13;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::harness::{LOOPBACK, Outcome, attempt, body, http, tasks_on};
use crate::tls::Certificate;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;
const NO_ERROR: u32 = 0;
const INTERNAL_ERROR: u32 = 2;
const REFUSED_STREAM: u32 = 7;
/// `:status: 200`, as HPACK's static table has it.
const STATUS_200: u8 = 0x88;
const PREFACE_BYTES: usize = 24;

#[derive(Clone, Copy, Debug)]
enum Action {
    Answer,
    /// Answers, and then stops the upload, as nginx does when it needs no body.
    AnswerAndReset,
    Reset(u32),
    /// A GOAWAY whose last stream id is below the request's.
    GoAwayBefore,
    GoAwayAndAnswer,
    GoAwayAndClose,
    Ignore,
}

struct Server {
    url: String,
    tasks: Tasks,
    /// What to do with each request. The last entry also serves all later ones.
    script: Vec<Action>,
    requests: AtomicUsize,
    connections: AtomicUsize,
    asked: Notify,
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

impl Server {
    async fn start(script: &[Action]) -> Arc<Self> {
        let certificate = Certificate::new();
        let tls = certificate.acceptor(&TLS13, "h2");
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Arc::new(Self {
            url: format!("https://api.test:{}/", listener.local_addr().unwrap().port()),
            tasks: tasks_on(LOOPBACK, certificate.trusted()),
            script: script.into(),
            requests: AtomicUsize::new(0),
            connections: AtomicUsize::new(0),
            asked: Notify::new(),
        });
        let accepting = server.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                accepting.connections.fetch_add(1, Ordering::SeqCst);
                let server = accepting.clone();
                let tls = tls.clone();
                tokio::spawn(async move { server.serve(tls.accept(stream).await.ok()?).await });
            }
        });
        server
    }

    async fn serve(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        stream.read_exact(&mut [0; PREFACE_BYTES]).await.ok()?;
        stream.write_all(&frame(SETTINGS, 0, 0, &[])).await.ok()?;
        loop {
            stream.flush().await.ok()?;
            let mut head = [0; 9];
            stream.read_exact(&mut head).await.ok()?;
            let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
            let id = u32::from_be_bytes([head[5], head[6], head[7], head[8]]);
            stream.read_exact(&mut vec![0; length as usize]).await.ok()?;
            if head[3] != HEADERS {
                continue;
            }
            let action = self.script[self.requests.fetch_add(1, Ordering::SeqCst).min(self.script.len() - 1)];
            self.asked.notify_one();
            let answer = [frame(HEADERS, END_HEADERS, id, &[STATUS_200]), frame(DATA, END_STREAM, id, b"ok")].concat();
            let reset = |code: u32| frame(RST_STREAM, 0, id, &code.to_be_bytes());
            let go_away = |last: u32| frame(GOAWAY, 0, 0, &[last.to_be_bytes(), NO_ERROR.to_be_bytes()].concat());
            let frames = match action {
                Action::Answer => answer,
                Action::AnswerAndReset => [answer, reset(NO_ERROR)].concat(),
                Action::Reset(code) => reset(code),
                Action::GoAwayBefore => go_away(id.saturating_sub(2)),
                Action::GoAwayAndAnswer => [go_away(id), answer].concat(),
                Action::GoAwayAndClose => go_away(id),
                Action::Ignore => Vec::new(),
            };
            stream.write_all(&frames).await.ok()?;
            if matches!(action, Action::GoAwayAndClose) {
                return stream.shutdown().await.ok();
            }
        }
    }

    async fn post(&self, inputs: &str) -> Outcome {
        attempt(&self.tasks, &http(&self.url, &format!("'method': 'POST', {inputs}"))).await
    }

    /// How many requests and connections it has had.
    fn counts(&self) -> (usize, usize) {
        (self.requests.load(Ordering::SeqCst), self.connections.load(Ordering::SeqCst))
    }
}

#[tokio::test]
async fn a_post_that_was_not_processed_is_sent_again_within_the_attempt() {
    for (refusal, connections) in [(Action::Reset(REFUSED_STREAM), 1), (Action::GoAwayBefore, 3)] {
        for inputs in ["", "'json': 1"] {
            let server = Server::start(&[refusal, refusal, Action::Answer]).await;
            assert_eq!(body(server.post(inputs).await), "ok");
            assert_eq!(server.counts(), (3, connections), "{refusal:?}");
        }
    }
}

#[tokio::test]
async fn resending_is_bounded_and_ends_as_a_failure_that_is_retried() {
    let server = Server::start(&[Action::Reset(REFUSED_STREAM)]).await;
    let error = server.post("").await.unwrap_err();
    assert!(error.cause.contains("the server did not take it in 17 tries"), "{error}");
    assert_eq!((error.kind, error.side_effect, server.counts()), (Upstream, NotApplied, (17, 1)));
}

#[tokio::test]
async fn a_post_that_may_have_been_processed_is_sent_once() {
    for action in [Action::Reset(INTERNAL_ERROR), Action::Reset(NO_ERROR), Action::GoAwayAndClose] {
        let server = Server::start(&[action, Action::Answer]).await;
        let error = server.post("").await.unwrap_err();
        assert_eq!((error.kind, error.side_effect, server.counts().0), (UpstreamUnknown, Unknown, 1), "{action:?}");
    }
}

#[tokio::test]
async fn the_last_request_of_a_connection_is_answered_and_the_next_takes_a_new_one() {
    let server = Server::start(&[Action::GoAwayAndAnswer]).await;
    for sent in 1..=3 {
        assert_eq!(body(server.post("'json': 1").await), "ok");
        assert_eq!(server.counts(), (sent, sent));
    }
}

#[tokio::test]
async fn an_answer_that_cuts_the_upload_short_is_read() {
    let server = Server::start(&[Action::AnswerAndReset]).await;
    // More than the first window lets through.
    let inputs = format!("'body': '{}'", "x".repeat(80_000));
    assert_eq!(body(server.post(&inputs).await), "ok");
}

#[tokio::test]
async fn requests_that_come_together_share_one_connection() {
    let server = Server::start(&[Action::Answer]).await;
    let posts = (0..300).map(|_| server.post("'headers': {'Connection': 'keep-alive', 'TE': 'gzip'}"));
    assert!(futures_util::future::join_all(posts).await.into_iter().all(|outcome| body(outcome) == "ok"));
    assert_eq!(server.counts(), (300, 1));
}

#[tokio::test]
async fn a_connection_that_answers_no_ping_is_given_up() {
    let server = Server::start(&[Action::Ignore, Action::Answer]).await;
    let mut request = http(&server.url, "");
    request.timeout *= 10;
    let (outcome, ()) = tokio::join!(attempt(&server.tasks, &request), async {
        server.asked.notified().await;
        tokio::time::pause();
    });
    tokio::time::resume();
    let error = outcome.unwrap_err();
    assert_eq!((error.kind, error.timed_out), (Upstream, false));
    assert_eq!(body(server.post("").await), "ok");
    assert_eq!(server.counts(), (2, 2));
}
