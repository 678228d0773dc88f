//! The entry points for the memory and the kernels of GPUs.

use typeart_rt_abi::{Cause, Residence};

use crate::deaths::EndOfLife;
use crate::{gpu, heap, local};

pub extern "C" fn resides(base: usize, residence: usize, _caller: usize) {
    local::enter(|local| Residence::ALL.get(residence).map(|&residence| gpu::set_residence(local, base, residence)));
}

pub extern "C" fn kernel(kernel: usize, written_parameters: u64, _caller: usize) {
    local::enter(|_| gpu::add_kernel(kernel, written_parameters));
}

pub extern "C" fn written_parameters(kernel: usize) -> u64 {
    local::enter(|_| gpu::written_parameters(kernel)).flatten().unwrap_or(0)
}

pub extern "C" fn track_gpu_block(base: usize, bytes: usize, residence: Residence, caller: usize) {
    local::enter(|local| gpu::track(local, base, bytes, residence, caller));
}

pub extern "C" fn free_gpu_block(base: usize, caller: usize) {
    local::enter(|local| heap::take(base).map(|it| EndOfLife::freed(local, Cause::Freed, None, caller).ends(it)));
}
