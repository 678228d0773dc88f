//! The calls that generated code makes, stated once. The runtime's exports, the back ends' declarations and the
//! passes' calls all come from this table. A new call is one row here, and a function of that name in the runtime.

/// The runtime's byte of [`Reader`] bits. Generated code tests it before a call that only some readers need.
pub const READERS: &str = "__typeart_readers";

/// Who in the process asks about memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Reader {
    /// Code that calls the C interface, which may ask about any address at any time.
    Client = 1,
    /// The checker or a contract, which ask about the arguments of calls.
    Checks = 2,
    /// Someone who must know where the scope of a loop's variable ends: a client, or a request that uses one.
    Scopes = 4,
    /// The checker, for as long as it watches any bytes for races.
    Accesses = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Address,
    /// 64 bits.
    Number,
    /// The address of the word that stands for a site of the unit's table.
    Site,
}

/// What the optimiser may assume of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It only notes its arguments, and returns.
    Notes,
    /// Like `Notes`, but it reads what they point to.
    Reads,
    /// It changes nothing, and returns 128 bits. All others return nothing.
    Answers,
    /// It may report a fault, and end the program if the user has asked for that.
    Checks,
    /// Like `Checks`, but it is only reached after a fault.
    Reports,
    /// It reports a fault, and does not return.
    Stops,
    Unknown,
}

/// Calls the macro `$each` with all rows: `Variant: name(parameters) effect`, and `if reader` for a call that is left
/// out while the process has no such reader. The symbol is `__typeart_` and the name.
#[macro_export]
macro_rules! with_entries {
    ($each:ident) => {
        $each! {
            /// A block and its size. Null and `MAP_FAILED` are ignored.
            Heap: heap(Address, Number, Site) Notes;
            /// Like `Heap`, for pages or a part of a shared window.
            HeapMap: heap_map(Address, Number, Site) Notes;
            HeapString: heap_string(Address, Site) Reads;
            HeapDescriptor: heap_descriptor(Address, Site) Reads;
            HeapFree: heap_free(Address, Site) Notes;
            HeapUnmap: heap_unmap(Address, Number, Site) Notes;
            /// Afterwards another thread may already own the old address.
            BeforeReallocate: before_reallocate(Address) Notes;
            /// The old address, the new one and the new size.
            Reallocated: reallocated(Address, Address, Number, Site) Notes;

            /// The new block at the address has this `Residence`.
            Resides: resides(Address, Number) Notes;
            /// A kernel as its launches name it, and a bit for each parameter that it can write through.
            Kernel: kernel(Address, Number) Notes;

            /// A type hint: the memory from the address on has the site's type.
            Hold: hold(Address, Site) Notes;
            /// The same, for a conversion that no check depends on.
            Converted: converted(Address, Site) Notes if Client;
            /// `Hold` for the pointer that is stored at the address.
            HoldStored: hold_stored(Address, Site) Reads;
            Construct: construct(Address, Number, Site) Notes;
            /// The heap block at the address becomes raw storage.
            ForgetTypes: forget_types(Address, Site) Notes;

            /// The next call gets the address from a pointer to the site's type, or from a raw pointer.
            Pass: pass(Address, Site) Notes if Checks;
            /// It gets an address in a container: where its elements start, and the word that says where they end.
            PassEnd: pass_end(Address, Address) Unknown if Checks;
            /// It gets a Fortran array section of so many bytes.
            PassSection: pass_section(Address, Number) Notes if Checks;
            /// It leads into a library, whose allocations and frees belong to the place of this call.
            PassCaller: pass_caller() Notes if Checks;
            /// It fills in a status that the program never reads.
            PassUnread: pass_unread() Notes if Checks;
            /// That call has returned, which ends so many of the five above.
            Passed: passed(Number) Notes if Checks;

            /// A variable, its size, its site, and where its function's return address is stored.
            StackPush: stack_push(Address, Number, Site, Address) Notes;
            /// The same for a variable of a loop, whose record stays from pass to pass unless there is a reader of `Scopes`.
            StackKeep: stack_keep(Address, Number, Site, Address) Notes;
            StackPop: stack_pop(Address) Notes;
            /// The stack pointer moves up to the address.
            StackRelease: stack_release(Address) Notes;
            ThreadLocal: thread_local(Address, Number, Site) Notes;
            UnitLoad: unit_load(Address) Unknown;
            UnitUnload: unit_unload(Address) Unknown;

            /// The low and the high half of each operand. The site says whether it returns.
            Trap: trap(Number, Number, Number, Number, Site) Reports;
            /// The index, the length and the array's name.
            ArrayFault: array_fault(Number, Number, Address) Stops;
            ArrayFaultRecover: array_fault_recover(Number, Number, Address) Reports;
            /// A pointer, an index, the element's size and the bytes that are accessed.
            IndexRoom: index_room(Address, Number, Number, Number) Answers;
            IndexFault: index_fault(Address, Number, Number, Number) Stops;
            IndexFaultRecover: index_fault_recover(Address, Number, Number, Number) Reports;
            /// A buffer, its count, run and stride, and an encoded expectation.
            Expect: expect(Address, Number, Number, Number, Address) Checks;
            /// A buffer, its HDF5 datatype, its dataspaces in memory and in the file, and an encoded expectation.
            ExpectHdf5: expect_hdf5(Address, Number, Number, Number, Address) Checks;
            /// Whether it is an error, and the finding's text.
            ArgumentFault: argument_fault(Number, Address) Checks;
            ArgumentWide: argument_wide(Address, Address) Checks;
            ArgumentRoom: argument_room(Address, Number, Address) Checks;

            /// The program is built with `--typeart-races`.
            Races: races() Notes;
            /// So many bytes are accessed. The last number is the kind, in the bits that [`crate::races`] names.
            Access: access(Address, Number, Number) Notes;
            /// The same, so many times and with this stride.
            AccessStrided: access_strided(Address, Number, Number, Number, Number) Notes;
            AccessString: access_string(Address, Number) Reads;
            /// An argument of `printf`, the format, and the argument's position behind that.
            AccessPrinted: access_printed(Address, Address, Number) Reads;
            /// A function that was called through a pointer, and its arguments, which would suit `memcpy` or `memset`.
            AccessCalled: access_called(Address, Address, Address, Number) Notes;
            AccessDescriptor: access_descriptor(Address, Number) Checks;
            /// This thread may have waited for another, or with 1 for another process.
            Synchronised: synchronised(Number) Checks;
            /// The next call starts a thread.
            Spawning: spawning() Checks;
            /// Fills fresh memory.
            Unset: unset(Address, Number) Checks;
            /// The same for what the last `Reallocated` has added to the block with this address and size.
            UnsetGrown: unset_grown(Address, Number) Checks;
            /// The same for a descriptor's, if the status of its ALLOCATE is 0.
            UnsetDescriptor: unset_descriptor(Address, Number) Checks;
        }
    };
}

macro_rules! declare {
    ($($(#[$doc:meta])* $variant:ident: $name:ident($($parameter:ident),*) $effect:ident $(if $reader:ident)?;)*) => {
        /// An entry point of the runtime for generated code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Entry {
            $($(#[$doc])* $variant,)*
        }

        impl Entry {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn symbol(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!("__typeart_", stringify!($name)),)*
                }
            }

            pub const fn parameters(self) -> &'static [Parameter] {
                match self {
                    $(Self::$variant => &[$(Parameter::$parameter),*],)*
                }
            }

            pub const fn effect(self) -> Effect {
                match self {
                    $(Self::$variant => Effect::$effect,)*
                }
            }

            /// The call is made only if the process has this reader.
            pub const fn reader(self) -> Option<Reader> {
                let readers: &[Reader] = match self {
                    $(Self::$variant => &[$(Reader::$reader)?],)*
                };
                readers.first().copied()
            }
        }
    };
}

with_entries!(declare);
