//! The arguments of a call of a GPU's library.

#![allow(unsafe_code, reason = "this is the boundary to the program's memory")]

use crate::host::stacks::{CallStack, Stacks};
use typeart_gpu_table::{Action, Function, Residence, Size};
use typeart_rt_abi::SIGNALS_HOST;

pub struct GpuCall<'a> {
    pub(crate) name: &'static str,
    pub(crate) function: Function,
    pub(crate) return_address: usize,
    frame: usize,
    pub(crate) words: &'a [usize],
}

/// # Safety
/// The address is that of an array of more than `index` words.
unsafe fn read(address: usize, index: usize) -> usize {
    // SAFETY: by this function's contract.
    unsafe { std::ptr::with_exposed_provenance::<usize>(address).add(index).read_unaligned() }
}

impl<'a> GpuCall<'a> {
    /// # Safety
    /// This thread is inside a call of `function` that returns to `return_address`, and was entered with the stack
    /// pointer `frame`. `words` are its arguments, whose pointers are valid if the call succeeds.
    pub unsafe fn new(
        name: &'static str,
        function: Function,
        (return_address, frame): (usize, usize),
        words: &'a [usize],
    ) -> Self {
        Self { name, function, return_address, frame, words }
    }

    pub(crate) fn stack(&self, stacks: &mut Stacks) -> &'static CallStack {
        // SAFETY: by the contract of `new`.
        unsafe { stacks.current(self.return_address, self.frame) }
    }

    /// What the call has allocated, given its result: the base, the size and the residence.
    pub(crate) fn new_block(&self, result: usize) -> Option<(usize, usize, Residence)> {
        let words = self.words;
        let block = match self.function.action {
            Action::AllocateForOpenMp => (result, words[0], Residence::OpenMp),
            // SAFETY: the call has succeeded, and so has written or read these words.
            Action::Allocate(residence, size) if result as i32 == 0 => unsafe {
                let bytes = match size {
                    Size::Bytes => words[1],
                    Size::Pitched => read(words[1], 0).saturating_mul(words[3]),
                    Size::Volume => {
                        // The extent lies on the stack, behind the six registers, or is passed by address.
                        let extent =
                            |index| if cfg!(target_arch = "x86_64") { words[6 + index] } else { read(words[1], index) };
                        read(words[0], 1).saturating_mul(extent(1)).saturating_mul(extent(2))
                    }
                };
                (read(words[0], 0), bytes, residence)
            },
            _ => return None,
        };
        (block.0 != 0 && block.1 > 0).then_some(block)
    }

    /// The stream that the call has made, given its result.
    pub(crate) fn new_stream(&self, result: usize) -> Option<usize> {
        let has_made_one = matches!(self.function.action, Action::CreateStream(_)) && result as i32 == 0;
        // SAFETY: it has written the handle there.
        has_made_one.then(|| unsafe { read(self.words[0], 0) })
    }

    fn written_parameters(&self) -> u64 {
        crate::host::runtime::Runtime::get().written_parameters(self.words[0])
    }

    /// For a launch: whether the host can follow or hold up its kernel through flags in memory.
    pub(crate) fn signals_host(&self) -> bool {
        self.written_parameters() == SIGNALS_HOST
    }

    /// After a launch that has succeeded: the pointers that its kernel can write through.
    pub(crate) fn written_pointers(&self) -> impl Iterator<Item = usize> {
        let (parameters, written) = match self.function.action {
            Action::Launch { parameters, .. } if self.words[parameters] != 0 && !self.signals_host() => {
                (self.words[parameters], self.written_parameters())
            }
            _ => (0, 0),
        };
        let indices =
            (0..(u64::BITS - written.leading_zeros()) as usize).filter(move |index| written >> index & 1 == 1);
        // SAFETY: the compiler has said that the kernel has a pointer there, and the launch has just read it.
        indices.map(move |index| unsafe { read(read(parameters, index), 0) })
    }
}
