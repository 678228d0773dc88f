//! The table of checks.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// How sure and how bad a finding is. Only errors change the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

macro_rules! checks {
    ($($variant:ident $name:literal $severity:ident $description:literal,)*) => {
        /// A kind of fault.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Check {
            $(#[doc = $description] #[serde(rename = $name)] $variant,)*
        }

        impl Check {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in reports, `--checks` and suppressions.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The severity of its findings, unless one says otherwise.
            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)* }
            }

            pub fn description(self) -> &'static str {
                match self { $(Self::$variant => $description,)* }
            }
        }
    };
}

checks! {
    BufferType "buffer-type" Error "An element of the datatype lands on another type, on padding or inside an element",
    BufferOverflow "buffer-overflow" Error "An element of the datatype lands before or behind the allocation",
    BufferSignedness "buffer-signedness" Warning "The datatype has the right width but the other signedness",
    BufferNull "buffer-null" Error "The buffer is null although there is data to move",
    BufferConst "buffer-const" Error "Data is received into a constant",
    BufferLifetime "buffer-lifetime" Error "The buffer is freed or out of scope while MPI may still use it",
    BufferOverlap "buffer-overlap" Error "The buffer shares bytes with a receive",
    BufferModified "buffer-modified" Error "The bytes of a pending send were changed",
    InvalidArgument "invalid-argument" Error "An argument is out of range or null",
    InvalidHandle "invalid-handle" Error "An MPI object is null, freed or not committed",
    CallOrder "call-order" Error "A call breaks the rules of initialisation, finalisation or the thread level",
    Leak "leak" Warning "An MPI object is never freed",
    RequestLost "request-lost" Error "An active request is never completed",
    MessageType "message-type" Error "The type signatures of a message and its receive differ",
    MessageTruncated "message-truncated" Error "A message is longer than its receive",
    MessageUnreceived "message-unreceived" Error "A message is never received",
    CollectiveMismatch "collective-mismatch" Error "Ranks disagree on a collective's kind, root, operator or signature",
    Deadlock "deadlock" Error "Ranks wait for each other and none can go on",
    DeadlockPossible "deadlock-possible" Warning "The run got on only because MPI buffered a send or did not synchronise a collective",
    MessageRace "message-race" Warning "A wildcard could have taken another message, and that would do harm",
    RmaEpoch "rma-epoch" Error "A window is accessed outside an epoch",
    RmaRange "rma-range" Error "An access lies outside the target's window",
    IntegerOverflow "integer-overflow" Error "The result of integer arithmetic does not fit its type",
    IntegerTruncation "integer-truncation" Error "A conversion changes the value of an integer",
    IntegerDivide "integer-divide" Error "An integer division has no result",
    IntegerShift "integer-shift" Error "A shift has no defined result",
    FloatCast "float-cast" Error "A floating-point value does not fit the integer type that it is converted to",
    IndexOutOfBounds "index-out-of-bounds" Error "An index lies outside its array or its pointer's allocation",
    MpiError "mpi-error" Error "MPI ends the job over a call, and no other check knows why",
    Portability "portability" Note "A call is legal with this MPI, but not with all",
    ArgumentType "argument-type" Error "A Fortran call has the wrong number of arguments, or one of the wrong size",
    BufferRace "buffer-race" Error "Bytes of a pending operation are touched, and one of the two writes",
    RmaRace "rma-race" Error "Two accesses to a window's bytes conflict, and nothing orders them",
    BufferUninitialised "buffer-uninitialised" Warning "A number that was never set is sent",
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Check {
    type Err = UnknownCheck;

    fn from_str(name: &str) -> Result<Self, UnknownCheck> {
        Self::ALL.iter().copied().find(|check| check.name() == name).ok_or_else(|| UnknownCheck(name.to_owned()))
    }
}

/// A name that stands for no check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownCheck(pub String);

impl fmt::Display for UnknownCheck {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let distance = |check: &&Check| strsim::levenshtein(check.name(), &self.0);
        let nearest = Check::ALL.iter().min_by_key(distance).map_or("all", |check| check.name());
        write!(f, "unknown check `{}`; the nearest is `{nearest}`", self.0)
    }
}

impl std::error::Error for UnknownCheck {}

/// A selection of checks.
///
/// Its text form is a list with commas. An item is a check, a family (`buffer` or `buffer-*`) or `all`, and `no-` or
/// `-` before it takes it away. A list that starts by taking away starts from `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckSet(u64);

impl CheckSet {
    pub const ALL: Self = Self((1 << Check::ALL.len()) - 1);

    #[inline]
    pub fn contains(self, check: Check) -> bool {
        self.0 & (1 << check as u32) != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Check> {
        Check::ALL.iter().copied().filter(move |&check| self.contains(check))
    }

    fn named(name: &str) -> Result<Self, UnknownCheck> {
        if let Ok(check) = name.parse::<Check>() {
            return Ok(Self(1 << check as u32));
        }
        let family = name.trim_end_matches('*').trim_end_matches('-');
        let belongs = |check: &&Check| match check.name().strip_prefix(family) {
            Some(rest) => rest.is_empty() || rest.starts_with('-') || name.ends_with('*'),
            None => name == "all",
        };
        match Check::ALL.iter().filter(belongs).fold(0, |bits, &check| bits | 1 << check as u32) {
            0 => Err(UnknownCheck(name.to_owned())),
            bits => Ok(Self(bits)),
        }
    }
}

impl Default for CheckSet {
    fn default() -> Self {
        Self::ALL
    }
}

impl FromStr for CheckSet {
    type Err = UnknownCheck;

    fn from_str(list: &str) -> Result<Self, UnknownCheck> {
        let mut chosen = None;
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            chosen = Some(match item.strip_prefix("no-").or_else(|| item.strip_prefix('-')) {
                Some(name) => chosen.unwrap_or(Self::ALL.0) & !Self::named(name)?.0,
                None => chosen.unwrap_or(0) | Self::named(item)?.0,
            });
        }
        chosen.map(Self).ok_or_else(|| UnknownCheck(list.to_owned()))
    }
}

impl fmt::Display for CheckSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::ALL => f.write_str("all"),
            Self(0) => f.write_str("no-all"),
            _ => f.write_str(&self.iter().map(Check::name).collect::<Vec<_>>().join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(list: &str) -> String {
        list.parse::<CheckSet>().map_or_else(|error| error.to_string(), |set| set.to_string())
    }

    #[test]
    fn lists_name_checks_and_families() {
        assert_eq!(chosen("deadlock, leak"), "leak,deadlock");
        assert_eq!(chosen("rma"), "rma-epoch,rma-range,rma-race");
        assert_eq!(chosen("message-*,no-message-type"), "message-truncated,message-unreceived,message-race");
        assert_eq!(chosen("*"), "all");
        assert_eq!(chosen("no-all"), "no-all");
    }

    #[test]
    fn taking_away_starts_from_all() {
        let set: CheckSet = "-leak".parse().unwrap();
        assert!(!set.contains(Check::Leak));
        assert_eq!(set.iter().count(), Check::ALL.len() - 1);
    }

    #[test]
    fn a_misspelt_check_gets_the_nearest_name() {
        assert_eq!(chosen("bufer-type"), "unknown check `bufer-type`; the nearest is `buffer-type`");
        assert!("dead".parse::<CheckSet>().is_err());
        assert!("".parse::<CheckSet>().is_err());
    }
}
