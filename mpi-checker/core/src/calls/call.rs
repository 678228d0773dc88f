//! A call's arguments. This is the only module that follows the pointers among them.
//!
//! No method takes a length or reads past one: each array is as long as the standard makes it for this call.

#![allow(unsafe_code, reason = "this is the boundary to the program's memory")]

use super::{Argument, Signature};
use crate::host::stacks::{CallStack, Stacks};
use typeart_mpi_library::{Constants, Group, Handle, Topology};
use typeart_mpi_table::Intent;
use typeart_mpi_table::transfers::Peers;

/// A call's arguments, and zeros behind them. With a power of two for their number, no index needs a check.
pub type Words = [usize; 16];

#[inline(always)]
pub fn words(arguments: &[usize]) -> Words {
    std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0))
}

/// Runs the intercepted procedure on the given words and returns its result.
pub type Forward<'a> = &'a dyn Fn(&Words) -> usize;

pub struct Call<'a> {
    pub signature: &'static Signature,
    /// Otherwise a callback or a Fortran binding calls. That is followed, but not judged.
    pub by_program: bool,
    /// The kernel's number for the calling thread.
    pub thread: u32,
    return_address: usize,
    frame: usize,
    words: &'a Words,
    fortran_words: Option<&'a Words>,
    forward: Forward<'a>,
}

/// The length of the arrays that have an entry for each peer, as MPI has told it.
#[derive(Clone, Copy)]
pub struct PeerCount(usize);

impl PeerCount {
    /// `None` if the neighbours are asked for and not known.
    #[inline]
    pub fn of(peers: Peers, group: Group, topology: Option<&Topology>) -> Option<Self> {
        let topology = topology.filter(|topology| topology.kind.is_some());
        Some(Self(match peers {
            Peers::Group => group.size as usize,
            Peers::Remote => group.partners() as usize,
            Peers::Sources => topology?.sources.len(),
            Peers::Destinations => topology?.destinations.len(),
        }))
    }

    pub fn get(self) -> usize {
        self.0
    }
}

/// A copy of a status.
pub struct Status(pub [u8; 32]);

impl<'a> Call<'a> {
    /// # Safety
    /// This thread is inside a call of `signature` that returns to `return_address`, and was entered with the stack
    /// pointer `frame`. `words` are its arguments, so each pointer among them that is not null is valid for what MPI
    /// does with it, and `forward` runs the procedure.
    #[inline]
    pub unsafe fn new(
        signature: &'static Signature,
        (by_program, thread): (bool, u32),
        (return_address, frame): (usize, usize),
        (words, fortran_words): (&'a Words, Option<&'a Words>),
        forward: Forward<'a>,
    ) -> Self {
        Self { signature, by_program, thread, return_address, frame, words, fortran_words, forward }
    }

    pub fn name(&self) -> &'static str {
        self.signature.name
    }

    /// The program's live stack frames lie above this address.
    pub fn frame(&self) -> usize {
        self.frame
    }

    #[inline(always)]
    pub fn stack(&self, stacks: &mut Stacks) -> &'static CallStack {
        // SAFETY: by the contract of `new`.
        unsafe { stacks.current(self.return_address, self.frame) }
    }

    #[inline]
    pub fn words(&self) -> &'a Words {
        self.words
    }

    #[inline]
    pub fn address(&self, argument: Argument) -> usize {
        self.words[argument.index() % self.words.len()]
    }

    /// Where the program keeps an array, of which a Fortran binding may have passed on a converted copy.
    #[inline]
    pub fn fortran_address(&self, argument: Argument) -> Option<usize> {
        self.fortran_words?.get(argument.index()).copied()
    }

    /// For an argument that is passed by value.
    #[inline]
    pub fn integer(&self, argument: Argument) -> i64 {
        // The upper half of a register that holds an `int` is unspecified.
        let word = self.address(argument);
        if argument.bytes == 4 { (word as i32).into() } else { word as i64 }
    }

    #[inline]
    pub fn handle(&self, argument: Argument) -> Handle {
        Handle(self.integer(argument))
    }

    /// The length that another argument gives to an array.
    #[inline]
    pub fn length(&self, array: Argument) -> Option<i64> {
        Some(self.integer(self.signature.arguments[usize::from(array.length?)]))
    }

    /// The values of any integer or handle argument: itself, what it points to, or an array that has a [`Self::length`].
    #[inline]
    pub fn values(&self, argument: Argument) -> Integers<'a> {
        let own = self.signature.arguments[argument.index()];
        let length = if own.is_array() { self.length(own).unwrap_or(0).max(0) as usize } else { 1 };
        let start =
            if own.is_pointer() { self.address(own) } else { (&raw const self.words[own.index()]).expose_provenance() };
        Integers::new(start, own.bytes, length)
    }

    /// An array whose length the table cannot give, and which the standard says has so many entries.
    pub fn entries(&self, array: Argument, length: usize) -> Integers<'a> {
        Integers::new(self.address(array), array.bytes, length)
    }

    /// The first of its values. `None` for a null pointer.
    #[inline]
    pub fn value(&self, argument: Argument) -> Option<i64> {
        self.values(argument).get(0)
    }

    #[inline]
    pub fn first_handle(&self, argument: Argument) -> Option<Handle> {
        self.value(argument).map(Handle)
    }

    /// An argument of a collective that is either one value or an array with an entry for each peer.
    #[inline]
    pub fn for_peer(&self, argument: Argument, peers: PeerCount, peer: usize) -> Option<i64> {
        match argument.is_array() {
            true => Integers::new(self.address(argument), argument.bytes, peers.0).get(peer),
            false => Some(self.integer(argument)),
        }
    }

    /// After a call that has made a request: its handle, and where that was written.
    #[inline]
    pub fn new_request(&self) -> Option<(Handle, usize)> {
        let argument = self.signature.new_request?;
        Some((Handle(Integers::new(self.address(argument), argument.bytes, 1).get(0)?), self.address(argument)))
    }

    /// False if the procedure has a flag, and has not set it.
    #[inline]
    pub fn is_flagged(&self) -> bool {
        self.signature.flag.is_none_or(|flag| self.value(flag).is_some_and(|flag| flag != 0))
    }

    /// After a call that waits or tests: the positions of its completed requests, in the order of its statuses.
    #[inline]
    pub fn completed(&self) -> impl Iterator<Item = usize> + use<'a> {
        let requests =
            self.signature.requests.filter(|_| self.is_flagged()).map_or(0, |requests| self.values(requests).len());
        // `MPI_UNDEFINED` is negative, and so selects nothing.
        let count = self.signature.completed.map(|count| self.value(count).unwrap_or(0).max(0) as usize);
        let indices = self
            .signature
            .indices
            .map(|it| Integers::new(self.address(it), it.bytes, count.unwrap_or(1).min(requests)));
        let position = move |at: usize| indices.map_or(Some(at), |indices| usize::try_from(indices.get(at)?).ok());
        (0..requests).map_while(position)
    }

    /// How many statuses the call may write.
    pub fn status_count(&self) -> usize {
        let many = self.signature.requests.filter(|_| self.signature.statuses.is_some_and(Argument::is_array));
        many.map_or(usize::from(self.signature.statuses.is_some()), |requests| self.values(requests).len())
    }

    pub fn ignores_statuses(&self, constants: &Constants) -> bool {
        self.signature.statuses.is_some_and(|statuses| self.address(statuses) as i64 == constants.statuses_ignore)
    }

    /// A status that the call has written, for the program or into the `room` that it was given in place of none.
    pub fn status(&self, position: usize, room: &[u64], constants: &Constants) -> Option<Status> {
        let (argument, mut status) = (self.signature.statuses?, Status([0; 32]));
        let bytes = usize::from(argument.bytes);
        let (start, count) = match self.ignores_statuses(constants) {
            true => (room.as_ptr().expose_provenance(), size_of_val(room) / bytes),
            false => (self.address(argument), self.status_count()),
        };
        (start != 0 && position < count).then_some(())?;
        let source = std::ptr::with_exposed_provenance(start + position * bytes);
        // SAFETY: it lies inside `room`, or by the contract of `new` inside the program's array.
        unsafe { std::ptr::copy_nonoverlapping(source, status.0.as_mut_ptr(), bytes) };
        Some(status)
    }

    /// The signed integers of `bytes` each in a buffer.
    ///
    /// # Safety
    /// MPI reads so many from that buffer, and the result is used only while it may.
    pub unsafe fn buffer(&self, buffer: Argument, bytes: u8, length: usize) -> Integers<'static> {
        Integers::new(self.address(buffer), bytes, length)
    }

    /// Overwrites a handle that the call has returned.
    pub fn replace_result(&self, argument: Argument, handle: Handle) {
        if argument.parameter.intent == Intent::Out && self.value(argument).is_some() {
            let target = std::ptr::with_exposed_provenance_mut(self.address(argument));
            // SAFETY: MPI has written as many bytes there.
            unsafe { std::ptr::copy_nonoverlapping(handle.0.to_le_bytes().as_ptr(), target, argument.bytes.into()) };
        }
    }

    /// Runs the procedure as the program asked, and returns what it returns.
    #[inline]
    pub fn run(&self) -> usize {
        (self.forward)(self.words)
    }

    /// Runs the procedure with some arguments replaced.
    ///
    /// # Safety
    /// The replacements must make a valid call, and memory among them must outlive the operation.
    pub unsafe fn run_with(&self, replacements: &[(Argument, usize)]) -> usize {
        (self.forward)(&self.words_with(replacements))
    }

    pub fn words_with(&self, replacements: &[(Argument, usize)]) -> Words {
        let mut words = *self.words;
        replacements.iter().for_each(|&(argument, word)| words[argument.index()] = word);
        words
    }
}

/// An array of signed integers or handles in the program's memory.
#[derive(Clone, Copy)]
pub struct Integers<'a> {
    start: usize,
    bytes: u8,
    length: usize,
    call: std::marker::PhantomData<&'a ()>,
}

impl<'a> Integers<'a> {
    pub const EMPTY: Self = Self { start: 0, bytes: 0, length: 0, call: std::marker::PhantomData };

    /// A null array is empty.
    #[inline]
    fn new(start: usize, bytes: u8, length: usize) -> Self {
        Self { start, bytes, length: if start == 0 { 0 } else { length }, call: std::marker::PhantomData }
    }

    pub fn len(self) -> usize {
        self.length
    }

    #[inline]
    pub fn address(self, index: usize) -> usize {
        self.start + index * usize::from(self.bytes)
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<i64> {
        let entry = || std::ptr::with_exposed_provenance::<u8>(self.address(index));
        // SAFETY: MPI accesses this entry too, so by the contract of `Call::new` it is valid.
        (index < self.length).then(|| unsafe {
            match self.bytes {
                8.. => entry().cast::<i64>().read_unaligned(),
                4.. => entry().cast::<i32>().read_unaligned().into(),
                2.. => entry().cast::<i16>().read_unaligned().into(),
                _ => entry().cast::<i8>().read().into(),
            }
        })
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = i64> + use<'a> {
        (0..self.length).map_while(move |index| self.get(index))
    }

    /// Keeps the array as it is now.
    #[inline]
    pub fn save(self, copy: &mut SavedIntegers) {
        let length = self.length * usize::from(self.bytes);
        (copy.bytes, copy.length) = (self.bytes, self.length);
        copy.content.clear();
        if length > 0 {
            // SAFETY: as in `get`. It is an argument that the call reads, so nothing writes it yet.
            copy.content.extend_from_slice(unsafe {
                std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.start), length)
            });
        }
    }
}

#[derive(Default)]
pub struct SavedIntegers {
    bytes: u8,
    length: usize,
    content: Vec<u8>,
}

impl SavedIntegers {
    #[inline]
    pub fn view(&self) -> Integers<'_> {
        Integers::new(self.content.as_ptr().expose_provenance(), self.bytes, self.length)
    }
}
