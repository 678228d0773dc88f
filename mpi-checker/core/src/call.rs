//! A call's arguments. This is the only module that reads the program's memory.

use crate::findings::Subject;
use crate::{Constants, Handle};
use typeart_mpi_table::{Form, Kind, Parameter, Procedure, Width};

/// A parameter of a procedure's C form.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    index: u8,
    /// The size of the value, or of each entry that it points to.
    pub bytes: u8,
    pub parameter: &'static Parameter,
}

/// One form of a procedure.
pub struct Signature {
    /// With `_c` for the large form.
    pub name: String,
    pub procedure: &'static Procedure,
    pub arguments: Vec<Argument>,
}

impl Signature {
    pub fn new(procedure: &'static Procedure, form: Form, constants: &Constants) -> Self {
        let bytes = |kind| match kind {
            Kind::Integer(integer) if integer.width(form) == Width::Int => 4,
            Kind::Logical => 4,
            Kind::Handle(handle) if handle != typeart_mpi_table::Handle::File => constants.handle_bytes,
            Kind::Status => constants.status_bytes,
            _ => 8,
        };
        let argument =
            |(index, parameter): (u8, &'static Parameter)| Argument { index, bytes: bytes(parameter.kind), parameter };
        let name = format!("{}{}", procedure.name, if form == Form::Large { "_c" } else { "" });
        Self { name, procedure, arguments: (0..).zip(procedure.c_parameters(form)).map(argument).collect() }
    }

    pub fn argument(&self, name: &str) -> Option<Argument> {
        self.arguments.iter().copied().find(|argument| argument.parameter.name == name)
    }

    /// The name without the prefix and without `_c`: `Send`.
    pub fn short_name(&self) -> &'static str {
        self.procedure.name.trim_start_matches("MPI_")
    }
}

impl Argument {
    pub fn index(self) -> u8 {
        self.index
    }

    pub fn name(self) -> &'static str {
        self.parameter.name
    }
}

/// Runs the intercepted procedure on the given words and returns its result.
pub type Forward<'a> = &'a dyn Fn(&[usize]) -> usize;

/// Who makes a call. [`Call`] explains the fields.
#[derive(Clone, Copy)]
pub struct Origin {
    pub site: usize,
    pub frame: usize,
    pub by_program: bool,
    pub by_library: bool,
}

pub struct Call<'a> {
    pub signature: &'static Signature,
    /// The return address into the program.
    pub site: usize,
    /// The program's live stack frames lie above this address.
    pub frame: usize,
    /// Otherwise MPI itself or one of its callbacks calls. That is not checked, but what it frees or completes is noted.
    pub by_program: bool,
    /// Whether it is part of how MPI does another call, and so not from a callback.
    pub by_library: bool,
    words: &'a [usize],
    fortran_words: Option<&'a [usize]>,
    forward: Forward<'a>,
}

impl<'a> Call<'a> {
    /// # Safety
    /// `words` are the arguments of a call to `signature`, so each pointer among them that is not null is valid for
    /// what MPI does with it. The methods that read through one are used only for entries that MPI reads or writes.
    pub unsafe fn new(
        signature: &'static Signature,
        Origin { site, frame, by_program, by_library }: Origin,
        words: &'a [usize],
        fortran_words: Option<&'a [usize]>,
        forward: Forward<'a>,
    ) -> Self {
        Self { signature, site, frame, by_program, by_library, words, fortran_words, forward }
    }

    pub fn name(&self) -> &'static str {
        &self.signature.name
    }

    /// `argument` is empty for the call as a whole.
    pub fn subject(&self, argument: &'static str) -> Subject {
        Subject { call: self.name(), argument, site: self.site }
    }

    /// One for each argument.
    #[inline]
    pub fn words(&self) -> &[usize] {
        &self.words[..self.signature.arguments.len().min(self.words.len())]
    }

    pub fn address(&self, argument: Argument) -> usize {
        self.words[usize::from(argument.index)]
    }

    /// Where the program keeps an array, of which a Fortran binding may have passed on a converted copy.
    pub fn fortran_address(&self, argument: Argument) -> Option<usize> {
        self.fortran_words?.get(usize::from(argument.index)).copied()
    }

    pub fn integer(&self, argument: Argument) -> i64 {
        // The upper half of a register that holds an `int` is unspecified.
        let word = self.address(argument);
        if argument.bytes == 4 { (word as i32).into() } else { word as i64 }
    }

    pub fn handle(&self, argument: Argument) -> Handle {
        Handle(self.integer(argument))
    }

    /// An entry of an array argument, or with index 0 what an argument points to. `None` for a null pointer.
    pub fn integer_at(&self, argument: Argument, index: usize) -> Option<i64> {
        self.integers(argument, argument.bytes).get(index)
    }

    pub fn handle_at(&self, argument: Argument, index: usize) -> Option<Handle> {
        self.integer_at(argument, index).map(Handle)
    }

    /// The signed integers of `bytes` each that an argument points to.
    pub fn integers(&self, argument: Argument, bytes: u8) -> Integers {
        Integers { start: self.address(argument), bytes }
    }

    /// Calls the same procedure with some arguments replaced, and says whether it succeeded.
    ///
    /// # Safety
    /// The replacements must make a valid call, and memory among them must outlive the operation.
    pub unsafe fn repeat_with(&self, replacements: &[(Argument, usize)]) -> bool {
        let mut words = self.words.to_vec();
        for &(argument, word) in replacements {
            words[usize::from(argument.index)] = word;
        }
        succeeded((self.forward)(&words))
    }
}

/// An array in the program's memory. It may be read for as long as the operation that it was passed to may.
#[derive(Clone, Copy)]
pub struct Integers {
    start: usize,
    bytes: u8,
}

impl Integers {
    /// `None` if the array is null.
    pub fn get(self, index: usize) -> Option<i64> {
        let entry = std::ptr::with_exposed_provenance::<u8>(self.start + index * usize::from(self.bytes));
        // SAFETY: MPI accesses this entry too, so by the contract of `Call::new` it is valid.
        (self.start != 0).then(|| unsafe {
            match self.bytes {
                1 => entry.cast::<i8>().read().into(),
                2 => entry.cast::<i16>().read_unaligned().into(),
                4 => entry.cast::<i32>().read_unaligned().into(),
                _ => entry.cast::<i64>().read_unaligned(),
            }
        })
    }
}

/// Whether a procedure's result is `MPI_SUCCESS`.
#[inline]
pub fn succeeded(result: usize) -> bool {
    result as i32 == 0
}
