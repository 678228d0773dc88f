//! The constants of the three ABI families. Within a family they are the same in every version.
//!
//! `tests/headers.rs` holds them against the `mpi.h` of each MPI that is installed.

use crate::Handle;
use std::ffi::CStr;
use typeart_mpi_shapes::VendorCodes;
use typeart_mpi_table::Handle as Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    /// Also MVAPICH, Intel MPI and Cray MPICH.
    Mpich,
    /// That of MPI 5.
    Standard,
}

impl Family {
    fn choose<T>(self, open_mpi: T, mpich: T, standard: T) -> T {
        match self {
            Self::OpenMpi => open_mpi,
            Self::Mpich => mpich,
            Self::Standard => standard,
        }
    }
}

macro_rules! constants {
    (
        numbers { $($number:ident = $open_mpi:literal, $mpich:literal, $standard:literal;)* }
        handles { $($handle:ident = $symbol:literal, $mpich_handle:literal, $standard_handle:literal;)* }
    ) => {
        /// The values of `mpi.h`'s constants, under their names without the prefix.
        #[derive(Clone, Debug)]
        pub struct Constants {
            pub family: Family,
            /// The size of any handle but a file, which is always a pointer.
            pub handle_bytes: u8,
            pub status_bytes: u8,
            /// Where `MPI_SOURCE` lies in a status. `MPI_TAG` and `MPI_ERROR` follow it.
            pub source_offset: u8,
            /// The address of the Fortran constant, if the library says.
            pub f_statuses_ignore: usize,
            $(pub $number: i64,)*
            $(pub $handle: Handle,)*
        }

        impl Constants {
            /// Open MPI's handles are the addresses of symbols, which `address_of` looks up.
            pub fn new(family: Family, address_of: impl Fn(&CStr) -> usize) -> Self {
                let open_mpi = |symbol| if family == Family::OpenMpi { address_of(symbol) as i64 } else { 0 };
                Self {
                    family,
                    handle_bytes: family.choose(8, 4, 8),
                    status_bytes: family.choose(24, 20, 32),
                    source_offset: family.choose(0, 8, 0),
                    f_statuses_ignore: 0,
                    $($number: family.choose($open_mpi, $mpich, $standard),)*
                    $($handle: Handle(family.choose(open_mpi($symbol), $mpich_handle, $standard_handle)),)*
                }
            }

            /// Each constant's name without the prefix, its value, and in Open MPI the symbol that it points to.
            pub fn all(&self) -> Vec<(&'static str, i64, Option<&'static CStr>)> {
                let symbol = |symbol| (self.family == Family::OpenMpi).then_some(symbol);
                vec![
                    $((stringify!($number), self.$number, None),)*
                    $((stringify!($handle), self.$handle.0, symbol($symbol)),)*
                ]
            }
        }
    };
}

// The columns are Open MPI, MPICH and the standard ABI.
constants! {
    numbers {
        in_place = 1, -1, 1;
        statuses_ignore = 0, 1, 0;
        buffer_automatic = 4, -2, 2;
        proc_null = -2, -1, -3;
        any_source = -1, -2, -1;
        any_tag = -1, -1, -2;
        root = -4, -3, -4;
        undefined = -32766, -32766, -32766;
        tag_ub = 0, 0x6440_0001, 501;
        mode_nocheck = 1, 1024, 1024;
        mode_noprecede = 2, 8192, 2048;
        mode_nosucceed = 16, 16384, 16384;
        mode_create = 1, 1, 2;
        mode_excl = 64, 64, 8;
        mode_rdonly = 2, 2, 16;
        mode_rdwr = 8, 8, 32;
        mode_sequential = 256, 256, 64;
        mode_wronly = 4, 4, 256;
        displacement_current = -54278278, -54278278, -1;
        bsend_overhead = 128, 96, 512;
        lock_exclusive = 1, 234, 301;
        lock_shared = 2, 235, 302;
        cart = 1, 2, 211;
        graph = 2, 1, 212;
        dist_graph = 3, 3, 213;
        thread_serialized = 2, 2, 2048;
        thread_multiple = 3, 3, 4096;
        err_truncate = 15, 14, 15;
        order_c = 0, 56, 12;
        distribute_cyclic = 1, 122, 18;
        distribute_none = 2, 123, 16;
        distribute_dflt_darg = -1, -49767, 19;
        combiner_named = 0, 1, 101;
        combiner_dup = 1, 2, 102;
        combiner_contiguous = 2, 3, 103;
        combiner_vector = 3, 4, 104;
        combiner_hvector = 5, 6, 105;
        combiner_indexed = 6, 7, 106;
        combiner_hindexed = 8, 9, 107;
        combiner_indexed_block = 9, 10, 108;
        combiner_hindexed_block = 18, 19, 109;
        combiner_struct = 11, 12, 110;
        combiner_subarray = 12, 13, 111;
        combiner_darray = 13, 14, 112;
        combiner_f90_real = 14, 15, 113;
        combiner_f90_complex = 15, 16, 114;
        combiner_f90_integer = 16, 17, 115;
        combiner_resized = 17, 18, 116;
    }
    handles {
        comm_world = c"ompi_mpi_comm_world", 0x4400_0000, 257;
        comm_self = c"ompi_mpi_comm_self", 0x4400_0001, 258;
        comm_null = c"ompi_mpi_comm_null", 0x0400_0000, 256;
        datatype_null = c"ompi_mpi_datatype_null", 0x0c00_0000, 512;
        errhandler_null = c"ompi_mpi_errhandler_null", 0x1400_0000, 320;
        errors_are_fatal = c"ompi_mpi_errors_are_fatal", 0x5400_0000, 321;
        file_null = c"ompi_mpi_file_null", 0, 280;
        group_null = c"ompi_mpi_group_null", 0x0800_0000, 264;
        group_empty = c"ompi_mpi_group_empty", 0x4800_0000, 265;
        info_null = c"ompi_mpi_info_null", 0x1c00_0000, 304;
        message_null = c"ompi_message_null", 0x2c00_0000, 296;
        message_no_proc = c"ompi_message_no_proc", 0x6c00_0000, 297;
        op_null = c"ompi_mpi_op_null", 0x1800_0000, 32;
        session_null = c"ompi_mpi_instance_null", 0x3800_0000, 288;
        win_null = c"ompi_mpi_win_null", 0x2000_0000, 272;
        request_null = c"ompi_request_null", 0x2c00_0000, 384;
        byte = c"ompi_mpi_byte", 0x4c00_010d, 583;
        int64_t = c"ompi_mpi_int64_t", 0x4c00_083a, 600;
        uint64_t = c"ompi_mpi_uint64_t", 0x4c00_083e, 601;
        sum = c"ompi_mpi_op_sum", 0x5800_0003, 33;
        max = c"ompi_mpi_op_max", 0x5800_0001, 35;
        min = c"ompi_mpi_op_min", 0x5800_0002, 34;
        prod = c"ompi_mpi_op_prod", 0x5800_0004, 36;
        land = c"ompi_mpi_op_land", 0x5800_0005, 48;
        lor = c"ompi_mpi_op_lor", 0x5800_0007, 49;
        lxor = c"ompi_mpi_op_lxor", 0x5800_0009, 50;
        band = c"ompi_mpi_op_band", 0x5800_0006, 40;
        bor = c"ompi_mpi_op_bor", 0x5800_0008, 41;
        bxor = c"ompi_mpi_op_bxor", 0x5800_000a, 42;
        minloc = c"ompi_mpi_op_minloc", 0x5800_000b, 56;
        maxloc = c"ompi_mpi_op_maxloc", 0x5800_000c, 57;
        replace = c"ompi_mpi_op_replace", 0x5800_000d, 60;
        no_op = c"ompi_mpi_op_no_op", 0x5800_000e, 61;
    }
}

/// The predefined operators, by what they are defined for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Sum,
    Product,
    Extreme,
    Logical,
    Bitwise,
    Location,
    Replace,
    NoOp,
}

impl Constants {
    #[inline]
    pub fn null(&self, kind: Kind) -> Handle {
        match kind {
            Kind::Comm => self.comm_null,
            Kind::Datatype => self.datatype_null,
            Kind::Errhandler => self.errhandler_null,
            Kind::File => self.file_null,
            Kind::Group => self.group_null,
            Kind::Info => self.info_null,
            Kind::Message => self.message_null,
            Kind::Op => self.op_null,
            Kind::Request => self.request_null,
            Kind::Session => self.session_null,
            Kind::Win => self.win_null,
        }
    }

    /// The name and kind of a predefined operator.
    #[inline]
    pub fn operator(&self, op: Handle) -> Option<(&'static str, Operator)> {
        Some(match op {
            _ if op == self.sum => ("MPI_SUM", Operator::Sum),
            _ if op == self.max => ("MPI_MAX", Operator::Extreme),
            _ if op == self.min => ("MPI_MIN", Operator::Extreme),
            _ if op == self.prod => ("MPI_PROD", Operator::Product),
            _ if op == self.land => ("MPI_LAND", Operator::Logical),
            _ if op == self.lor => ("MPI_LOR", Operator::Logical),
            _ if op == self.lxor => ("MPI_LXOR", Operator::Logical),
            _ if op == self.band => ("MPI_BAND", Operator::Bitwise),
            _ if op == self.bor => ("MPI_BOR", Operator::Bitwise),
            _ if op == self.bxor => ("MPI_BXOR", Operator::Bitwise),
            _ if op == self.minloc => ("MPI_MINLOC", Operator::Location),
            _ if op == self.maxloc => ("MPI_MAXLOC", Operator::Location),
            _ if op == self.replace => ("MPI_REPLACE", Operator::Replace),
            _ if op == self.no_op => ("MPI_NO_OP", Operator::NoOp),
            _ => return None,
        })
    }

    pub fn codes(&self) -> VendorCodes {
        VendorCodes {
            order_c: self.order_c,
            distribute_cyclic: self.distribute_cyclic,
            distribute_none: self.distribute_none,
            default_darg: self.distribute_dflt_darg,
        }
    }

    /// The handle that MPI has written into a word that was zero.
    #[inline]
    pub fn handle_in(&self, word: i64) -> Handle {
        Handle(if self.handle_bytes == 4 { (word as i32).into() } else { word })
    }

    /// The source and the tag in a status.
    #[inline]
    pub fn envelope(&self, status: &[u8]) -> Option<(i32, i32)> {
        let field = |offset: u8| Some(i32::from_ne_bytes(*status.get(usize::from(offset)..)?.first_chunk()?));
        field(self.source_offset).zip(field(self.source_offset + 4))
    }
}
