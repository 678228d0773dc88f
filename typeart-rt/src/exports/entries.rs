//! Exports each entry point of `typeart_rt_abi::entries`. Its body is the function of that name in the modules below,
//! which takes the call's return address as one more argument.

use typeart_rt_abi::entries::Entry;

use super::buffers::*;
use super::checks::*;
use super::generated::*;
use super::gpu::*;
use super::races::*;

macro_rules! any_type {
    ($parameter:ident) => {
        _
    };
}

macro_rules! export {
    ($($(#[$doc:meta])* $variant:ident: $name:ident($($parameter:ident),*) $effect:ident $(if $reader:ident)?;)*) => {$(
        const _: () = {
            // The body must have the row's number of parameters.
            let _: unsafe extern "C" fn($(any_type!($parameter),)* usize) -> _ = $name;

            #[unsafe(naked)]
            #[unsafe(export_name = concat!("__typeart_", stringify!($name)))]
            unsafe extern "C" fn stub() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!(
                    ".set .Ltypeart_index, 0",
                    ".irp register, rdi, rsi, rdx, rcx, r8, r9",
                    ".if .Ltypeart_index == {count}",
                    r"mov \register, [rsp]",
                    ".endif",
                    ".set .Ltypeart_index, .Ltypeart_index + 1",
                    ".endr",
                    "jmp {body}",
                    count = const Entry::$variant.parameters().len(),
                    body = sym $name,
                );
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!("mov x{}, x30", "b {}", const Entry::$variant.parameters().len(), sym $name);
            }
        };
    )*};
}

typeart_rt_abi::with_entries!(export);
