//! Files and standard input, as UTF-8.

use crate::exit::Failure;
use anyhow::Result;
use hookledger_core::event::envelope::GZIP_MAGIC;
use serde_json::value::RawValue;
use std::io::{self, BufRead, BufReader, Read};
use std::{fs::File, path::Path};

pub type Source = Box<dyn Read + Send>;

/// `-` is standard input. Also returns the size, where there is one.
pub fn open(path: &Path) -> Result<(Source, Option<u64>)> {
    let (source, size): (Source, _) = if path == Path::new("-") {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path).map_err(|error| unreadable(path, error))?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    let mut source = BufReader::new(source);
    if source.fill_buf().map_err(|error| unreadable(path, error))?.starts_with(GZIP_MAGIC) {
        let why = "it is compressed with gzip; unpack it, or pipe it in with `gzip -dc`";
        return Err(unreadable(path, io::Error::other(why)));
    }
    Ok((Box::new(source), (size > 0).then_some(size)))
}

/// Converts UTF-16 and drops a byte order mark. Other bytes pass unchanged.
pub fn decoded(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Turns CRLF and a lone CR into LF.
pub struct UnixLineEnds<R> {
    source: R,
    after_cr: bool,
}

impl<R> UnixLineEnds<R> {
    pub fn new(source: R) -> Self {
        Self { source, after_cr: false }
    }
}

impl<R: Read> Read for UnixLineEnds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (read, mut kept) = (self.source.read(buffer)?, 0);
            for at in 0..read {
                let byte = buffer[at];
                if !(self.after_cr && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.after_cr = byte == b'\r';
            }
            // Zero bytes would mean the end of the file.
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}

pub fn read(path: &Path) -> Result<String> {
    io::read_to_string(decoded(open(path)?.0)).map_err(|error| unreadable(path, error))
}

pub fn unreadable(path: &Path, error: io::Error) -> anyhow::Error {
    let fix = if error.kind() == io::ErrorKind::InvalidData { "; save it as UTF-8 text" } else { "" };
    Failure::usage(format_args!("cannot read {}: {error}{fix}", path.display()))
}

/// An argument's value. `@FILE` and `@-` keep it out of the shell's history and the process list.
pub fn text(typed: &str) -> Result<String> {
    typed.strip_prefix('@').map_or(Ok(typed.into()), |path| Ok(read(Path::new(path))?.trim().into()))
}

/// As [`text`], checked to be JSON and otherwise untouched.
pub fn json(typed: &str) -> Result<Box<RawValue>> {
    RawValue::from_string(text(typed)?).map_err(|error| Failure::usage(format_args!("not valid JSON: {error}")))
}
