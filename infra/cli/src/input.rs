//! Files and standard input, as UTF-8.

use crate::exit::Failure;
use anyhow::Result;
use serde_json::value::RawValue;
use std::io::{self, Read};
use std::{fs::File, path::Path};

pub type Source = Box<dyn Read + Send>;

/// `-` is standard input. Also returns the size, where there is one.
pub fn open(path: &Path) -> Result<(Source, Option<u64>)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(path).map_err(|error| unreadable(path, error))?;
    let size = file.metadata()?.len();
    Ok((Box::new(file), (size > 0).then_some(size)))
}

/// Converts UTF-16 and drops a byte order mark. Other bytes pass unchanged.
pub fn decoded(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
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
