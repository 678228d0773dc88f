//! In what a call must agree with an earlier one of its procedure to repeat it.

use super::{Argument, Signature, Words};
use typeart_mpi_table::roles::Role;
use typeart_mpi_table::transfers::{Amount, Transfer};
use typeart_mpi_table::{Intent, Kind};

pub struct Key {
    fixed_bits: Words,
    is_long: bool,
    /// The positions of the arguments that mostly tell the calls of one place apart.
    telling: [u8; 3],
}

impl Key {
    /// Messages may differ in tags and counts. `None` unless the words say all about a call, with nothing behind them.
    pub fn new(signature: &Signature) -> Option<Self> {
        let (role, arguments) = (signature.semantics.role, &signature.arguments);
        let is_read = |it: &Argument| {
            it.is_array()
                || (it.is_pointer() && it.parameter.intent != Intent::Out && it.parameter.kind != Kind::Buffer)
        };
        let may_repeat = matches!(role, Role::Plain | Role::Message(_) | Role::Probe | Role::Access(_))
            && !signature.changes_objects
            && !arguments.iter().any(is_read);
        let envelopes = || signature.send.iter().chain(&signature.receive);
        let varies = |argument: Argument| {
            let is_count = |it: &Transfer<Argument>| matches!(it.amount, Amount::Count(count) if count == argument);
            matches!(role, Role::Message(_))
                && (envelopes().any(|envelope| envelope.tag == argument) || signature.transfers.iter().any(is_count))
        };
        let bits = |&argument: &Argument| match argument.bytes {
            _ if varies(argument) => 0,
            4 if !argument.is_pointer() => u32::MAX as usize,
            _ => usize::MAX,
        };
        let buffers = arguments.iter().copied().filter(|it| it.parameter.kind == Kind::Buffer);
        let peer = envelopes().next().map(|envelope| envelope.peer).or(signature.root).or(signature.target);
        let others = signature.new_request.into_iter().chain(signature.object.map(|object| object.argument));
        let mut telling = peer.into_iter().chain(buffers).chain(others).map(|argument| argument.index);
        may_repeat.then(|| Self {
            fixed_bits: super::words(&arguments.iter().map(bits).collect::<Vec<_>>()),
            is_long: arguments.len() > HALF,
            telling: [(); 3].map(|()| telling.next().unwrap_or(u8::MAX)),
        })
    }

    #[inline(always)]
    pub fn hash(&self, words: &Words) -> usize {
        let [first, second, third] = self.telling.map(|index| words[usize::from(index) % words.len()]);
        (first as u32 as usize).rotate_left(48) ^ second ^ (third as u32 as usize).rotate_left(24)
    }

    #[inline(always)]
    pub fn agree(&self, now: &Words, then: &Words) -> bool {
        let agree_from = |start: usize| {
            let mut changed = 0;
            for index in start..start + HALF {
                changed |= (now[index] ^ then[index]) & self.fixed_bits[index];
            }
            changed == 0
        };
        agree_from(0) && (!self.is_long || agree_from(HALF))
    }
}

/// So many words are enough for most procedures.
const HALF: usize = 8;
