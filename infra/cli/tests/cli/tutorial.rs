//! Follows `docs/tutorial.md` as a reader would.
//!
//! Each line of an `sh` block is run by a shell. A `text` block holds lines that the command before it must print, in
//! that order, and a `text listen` block holds lines that `hookledger listen` must print.

use hookledger_core::time::Time;
use hookledger_tests::client::{Client, Response};
use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, net::Ipv4Addr, path::Path, process::Stdio};
use tokio::net::TcpSocket;
use tokio::process::{Child, Command};

const PAGE: &str = include_str!("../../../../docs/tutorial.md");
const PORTS: [u16; 2] = [8080, 9000];
/// How the values start that a reader copies from an output into later commands.
const COPIED: [&str; 3] = ["wh_", "whsec_", "dlv_"];
/// Commands that change nothing, so a reader may repeat them until the background work is done.
const QUERIES: [&str; 3] = ["get", "missed", "unresolved"];
/// A machine may have no curl. This prints each call's arguments, and the test makes the request.
const CURL: &str = r#"curl() { printf '%s\t' curl "$@"; echo; }"#;
const PATIENCE: Duration = Duration::from_secs(120);

#[tokio::test]
async fn the_tutorial_works_as_written() {
    let (mut page, mut reserved) = (PAGE.to_owned(), Vec::new());
    for port in PORTS {
        let free = reserve_port(&mut reserved);
        for before in ["--port ", "127.0.0.1:"] {
            page = page.replace(&format!("{before}{port}"), &format!("{before}{free}"));
        }
    }

    let mut reader = Reader::new();
    let mut last_command = "";
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => {
                for command in commands.lines() {
                    reader.enter(command).await;
                    last_command = command;
                }
            }
            ("text", shown) => reader.expect_of(last_command, shown).await,
            ("text listen", shown) => reader.expect_of("hookledger listen", shown).await,
            (kind, _) => panic!("nothing checks a block of the kind `{kind}`"),
        }
    }
    assert_eq!(reader.copied.len(), COPIED.len(), "the page shows one webhook, its secret and one delivery");
}

/// The page restarts its endpoint on one port. Linux lets a socket that does not listen keep other tests off that port.
fn reserve_port(reserved: &mut Vec<TcpSocket>) -> u16 {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    if cfg!(target_os = "linux") {
        reserved.push(socket);
    }
    port
}

/// The reader's terminals.
struct Reader {
    /// `dev` and `listen`, each of which prints to a file of that name in `directory`.
    servers: HashMap<&'static str, Child>,
    directory: tempfile::TempDir,
    /// The variables and functions so far, with which each new shell starts.
    definitions: String,
    /// This run's value for each id or secret on the page.
    copied: HashMap<String, String>,
    last_output: String,
    clock_moves: usize,
}

impl Reader {
    fn new() -> Self {
        Self {
            servers: HashMap::new(),
            directory: tempfile::tempdir().unwrap(),
            definitions: CURL.into(),
            copied: HashMap::new(),
            last_output: String::new(),
            clock_moves: 0,
        }
    }

    async fn enter(&mut self, command: &str) {
        let command =
            self.copied.iter().fold(command.to_owned(), |command, (shown, real)| command.replace(shown, real));
        let first_word = command.split(' ').next().unwrap();
        if first_word == "export" || first_word.contains('=') || first_word.ends_with("()") {
            self.definitions += &format!("\n{command}");
        } else if let Some(server) = server_of(&command) {
            self.restart(server, &command).await;
        } else {
            self.run(&command).await;
        }
    }

    fn shell(&self, command: &str) -> Command {
        let installed = Path::new(env!("CARGO_BIN_EXE_hookledger")).parent().unwrap();
        let path = format!("{}:{}", installed.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("{}\n{command}", self.definitions));
        shell.env_clear().env("PATH", path).current_dir(&self.directory).stdin(Stdio::null()).kill_on_drop(true);
        shell
    }

    async fn run(&mut self, command: &str) {
        let ended = tokio::time::timeout(PATIENCE, self.shell(command).output()).await;
        let output = ended.unwrap_or_else(|_| panic!("`{command}` did not end")).unwrap();
        assert!(output.status.success(), "`{command}` failed: {output:?}");
        self.last_output = String::from_utf8(output.stdout).unwrap();
        if let Some(arguments) = self.last_output.trim_end().strip_prefix("curl\t") {
            // The page uses curl to move the clock to the next retry, which exists once the attempt before it has ended.
            self.clock_moves += 1;
            self.await_attempt(self.clock_moves).await;
            curl(arguments).await;
        }
    }

    async fn restart(&mut self, server: &'static str, command: &str) {
        if let Some(mut running) = self.servers.remove(server) {
            running.kill().await.unwrap();
        }
        let log = fs::File::create(self.directory.path().join(server)).unwrap();
        let mut process = self.shell(&format!("exec {command} 2>&1")).stdout(log).spawn().unwrap();
        let started = Instant::now();
        while !self.log(server).contains("http://") {
            let may_yet_start = process.try_wait().unwrap().is_none() && started.elapsed() < PATIENCE;
            assert!(may_yet_start, "`{command}` did not start:\n{}", self.log(server));
            pause().await;
        }
        self.servers.insert(server, process);
    }

    async fn await_attempt(&self, number: usize) {
        let started = Instant::now();
        while !self.log("dev").contains(&format!("attempt {number}:")) {
            assert!(started.elapsed() < PATIENCE, "attempt {number} did not end:\n{}", self.log("dev"));
            pause().await;
        }
    }

    fn log(&self, server: &str) -> String {
        fs::read_to_string(self.directory.path().join(server)).unwrap()
    }

    /// Waits until `command` has printed what the page shows.
    async fn expect_of(&mut self, command: &str, shown: &str) {
        let server = server_of(command);
        let is_query = command.split(' ').nth(2).is_some_and(|verb| QUERIES.contains(&verb));
        let started = Instant::now();
        loop {
            let output = server.map_or_else(|| self.last_output.clone(), |server| self.log(server));
            let mut lines = output.lines();
            let mut wanted = shown.lines().filter(|line| !line.is_empty());
            let Some(missing) = wanted.find(|shown| !lines.any(|line| self.matches(shown, line))) else { return };
            let may_yet_print = (server.is_some() || is_query) && started.elapsed() < PATIENCE;
            assert!(may_yet_print, "`{command}` did not print\n{missing}\nbut\n{output}");
            pause().await;
            if is_query {
                self.enter(command).await;
            }
        }
    }

    /// Compares word by word, up to a `…`. Any time matches a time, and an id stands for the first one in its place.
    fn matches(&mut self, shown: &str, line: &str) -> bool {
        let (shown, mut real) = (words(shown), words(line));
        let shown = match shown.split_last() {
            Some((&"…", start)) => {
                real.truncate(start.len());
                start
            }
            _ => &shown,
        };
        let mut copied = self.copied.clone();
        let same = |(shown, real): (&&str, &&str)| {
            if COPIED.iter().any(|prefix| shown.starts_with(prefix) && real.starts_with(prefix)) {
                return copied.entry(shown.to_string()).or_insert(real.to_string()) == real;
            }
            shown == real || is_time(shown) && is_time(real)
        };
        let matches = shown.len() == real.len() && shown.iter().zip(&real).all(same);
        if matches {
            self.copied = copied;
        }
        matches
    }
}

fn server_of(command: &str) -> Option<&'static str> {
    ["dev", "listen"].into_iter().find(|server| command.starts_with(&format!("hookledger {server}")))
}

fn words(line: &str) -> Vec<&str> {
    line.split([' ', '"', ',']).filter(|word| !word.is_empty()).collect()
}

fn is_time(word: &str) -> bool {
    word.ends_with('Z') && word.parse::<Time>().is_ok()
}

/// Makes the request that curl would. The arguments are separated by tabs.
async fn curl(arguments: &str) {
    let arguments: Vec<_> = arguments.split_terminator('\t').collect();
    let ["-w", _, url, "-H", header, "-d", body] = arguments[..] else {
        panic!("an unknown use of curl: {arguments:?}")
    };
    let (name, value) = header.split_once(": ").unwrap();
    Response::of(Client::new(url, None).http.post(url).header(name, value).body(body.to_owned())).await.expect(200);
}

/// Between two looks at a condition.
async fn pause() {
    tokio::time::sleep(Duration::from_millis(20)).await;
}
