//! Reads `procedures.txt`.

use crate::roles::{Semantics, Timing};
use crate::{Handle, Integer, Intent, Kind, Parameter, Procedure, Returns, Width};

/// The error is the first line that is not understood.
pub(crate) fn table(text: &'static str) -> Result<Vec<Procedure>, &'static str> {
    let entries = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    entries.map(|line| procedure(line).ok_or(line)).collect()
}

fn procedure(line: &'static str) -> Option<Procedure> {
    let (name, rest) = line.split_once('(')?;
    let (parameters, traits) = rest.split_once(')')?;
    let mut procedure = Procedure {
        name,
        parameters: parameters.split_terminator(',').map(parameter).collect::<Option<_>>()?,
        returns: Returns::ErrorCode,
        has_large_form: false,
        in_c: true,
        in_f90: true,
        in_f08: true,
        semantics: Semantics::default(),
    };
    let makes_request = |last: &Parameter| (last.kind, last.intent) == (Kind::Handle(Handle::Request), Intent::Out);
    if procedure.parameters.last().is_some_and(makes_request) {
        procedure.semantics.timing = Timing::NonBlocking;
    }
    for word in traits.split_ascii_whitespace() {
        match word {
            "large" => procedure.has_large_form = true,
            "no-c" => procedure.in_c = false,
            "no-f90" => procedure.in_f90 = false,
            "no-f08" => procedure.in_f08 = false,
            "returns-aint" => procedure.returns = Returns::Address,
            "returns-double" => procedure.returns = Returns::Double,
            "returns-nothing" => procedure.returns = Returns::Nothing,
            _ => procedure.semantics.add(word)?,
        }
    }
    Some(procedure)
}

fn parameter(text: &'static str) -> Option<Parameter> {
    let (words, declared) = text.split_once(':')?;
    let mut words = words.split_ascii_whitespace();
    let (element, extents) = declared.split_once('[').unwrap_or((declared, ""));
    let mut parameter = Parameter {
        name: words.next_back()?,
        kind: kind(element.trim_ascii())?,
        intent: Intent::In,
        extents: extents.trim_end_matches(']').split_terminator(';').collect(),
        asynchronous: false,
        without_intent: false,
        c_only: false,
        large_only: false,
        leader_only: false,
        by_address: false,
        nullable: false,
        committed: false,
        same: false,
        lent: false,
    };
    for modifier in words {
        match modifier {
            "out" => parameter.intent = Intent::Out,
            "inout" => parameter.intent = Intent::InOut,
            "async" => parameter.asynchronous = true,
            "no-intent" => parameter.without_intent = true,
            "c-only" => parameter.c_only = true,
            "large-only" => parameter.large_only = true,
            "leader-only" => parameter.leader_only = true,
            "by-address" => parameter.by_address = true,
            "nullable" => parameter.nullable = true,
            "committed" => parameter.committed = true,
            "same" => parameter.same = true,
            "lent" => parameter.lent = true,
            _ => return None,
        }
    }
    Some(parameter)
}

fn kind(text: &'static str) -> Option<Kind> {
    Some(match text {
        "buffer" => Kind::Buffer,
        "int" => Kind::Integer(Integer::Plain),
        "rank" => Kind::Integer(Integer::Rank),
        "tag" => Kind::Integer(Integer::Tag),
        "count" => Kind::Integer(Integer::Count),
        "displacement" => Kind::Integer(Integer::Displacement),
        "bytes" => Kind::Integer(Integer::Bytes),
        "aint" => Kind::Integer(Integer::Address),
        "offset" => Kind::Integer(Integer::Offset),
        "big-count" => Kind::Integer(Integer::BigCount),
        "logical" => Kind::Logical,
        "string" => Kind::String(None),
        "comm" => Kind::Handle(Handle::Comm),
        "datatype" => Kind::Handle(Handle::Datatype),
        "errhandler" => Kind::Handle(Handle::Errhandler),
        "file" => Kind::Handle(Handle::File),
        "group" => Kind::Handle(Handle::Group),
        "info" => Kind::Handle(Handle::Info),
        "message" => Kind::Handle(Handle::Message),
        "op" => Kind::Handle(Handle::Op),
        "request" => Kind::Handle(Handle::Request),
        "session" => Kind::Handle(Handle::Session),
        "win" => Kind::Handle(Handle::Win),
        "status" => Kind::Status,
        "f90-status" => Kind::F90Status,
        "f08-status" => Kind::F08Status,
        "baseptr" => Kind::BasePointer,
        "bufptr" => Kind::BufferPointer,
        "state" => Kind::State(Width::Address),
        "old-state" => Kind::State(Width::Int),
        _ => match text.split_once('=')? {
            ("string", length) => Kind::String(Some(length)),
            ("callback", interface) => Kind::Callback(interface),
            _ => return None,
        },
    })
}
