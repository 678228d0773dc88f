//! The functions that allocate and free memory, and what their arguments mean. Arguments are counted from 0.

use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_gpu_table::{self as gpu_table, Action, Residence};

use crate::Settings;
use crate::api::mpi_procedure;

#[derive(Clone, Copy, Debug, Default)]
pub struct Signature {
    pub releases: Option<Release>,
    pub allocates: Option<Allocation>,
    /// The user declared it, so a call that does not fit is an error.
    pub configured: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Release {
    Free(usize),
    /// The address is a pointer, or an integer as in CUDA's driver.
    FreeOnGpu,
    Unmap {
        address: usize,
        bytes: usize,
    },
    /// The allocation replaces this block, if it succeeds.
    Replace(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub size: Size,
    pub delivery: Delivery,
    pub region: Region,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Heap,
    Pages,
    /// A rank's part of a shared window.
    Window,
    Gpu(Residence),
}

#[derive(Clone, Copy, Debug)]
pub enum Size {
    Bytes(usize),
    Product(usize, usize),
    /// The argument points to a 64-bit size, as in Fortran.
    ByReference(usize),
    /// So many rows, of the 64-bit size that is stored through `pitch`.
    Pitched {
        pitch: usize,
        rows: usize,
    },
    /// The block ends with its first zero byte.
    String,
}

/// How the caller gets the block's address.
#[derive(Clone, Copy, Debug)]
pub enum Delivery {
    Returned,
    /// Through an argument; if there is a relation, only when the call's result has it to 0.
    Stored(usize, Option<Relation>),
}

impl Signature {
    const fn allocator(size: Size, delivery: Delivery) -> Self {
        Self { releases: None, allocates: Some(Allocation { size, delivery, region: Region::Heap }), configured: false }
    }

    const fn returning(size: Size) -> Self {
        Self::allocator(size, Delivery::Returned)
    }

    fn of(self, region: Region) -> Self {
        Self { allocates: self.allocates.map(|allocation| Allocation { region, ..allocation }), ..self }
    }

    const fn releasing(release: Release) -> Self {
        Self { releases: Some(release), allocates: None, configured: false }
    }

    const fn and(self, release: Release) -> Self {
        Self { releases: Some(release), ..self }
    }

    pub fn returns_block(&self) -> bool {
        matches!(self.allocates, Some(Allocation { delivery: Delivery::Returned, .. }))
    }
}

/// The allocators and deallocators among a unit's symbols.
pub struct Allocators(FxHashMap<SymbolId, Signature>);

impl Allocators {
    pub fn find(unit: &Unit, settings: &Settings) -> Self {
        let signature = |symbol: &Symbol| {
            let SymbolKind::Function(function) = &symbol.kind else { return None };
            let is_library = function.linking.linkage.is_exported();
            let known = || is_library.then(|| standard(symbol.link_name()).or_else(|| mpi(symbol)))?;
            let gpu = gpu(symbol.link_name()).filter(|_| is_library);
            gpu.or_else(|| configured(symbol, settings)).or_else(known)
        };
        Self(unit.symbols.iter().filter_map(|(id, symbol)| Some((id, signature(symbol)?))).collect())
    }

    pub fn contains(&self, function: SymbolId) -> bool {
        self.0.contains_key(&function)
    }

    pub fn called_by(&self, expr: &Expr) -> Option<(SymbolId, Signature)> {
        let ExprKind::Call(call) = &expr.kind else { return None };
        let callee = call.direct_callee()?;
        Some((callee, *self.0.get(&callee)?))
    }

    pub fn is_new_block(&self, expr: &Expr) -> bool {
        self.called_by(expr).is_some_and(|(_, signature)| signature.returns_block())
    }
}

fn configured(symbol: &Symbol, settings: &Settings) -> Option<Signature> {
    let is_named = |name: &str| name == symbol.name || name == symbol.link_name();
    let allocator = settings.allocators.iter().find(|entry| is_named(&entry.function)).map(|entry| {
        let size = entry.count.map_or(Size::Bytes(entry.size), |count| Size::Product(count, entry.size));
        let delivery = entry.result.map_or(Delivery::Returned, |result| Delivery::Stored(result, None));
        Signature { releases: entry.replaces.map(Release::Replace), ..Signature::allocator(size, delivery) }
    });
    let deallocator = || {
        let entry = settings.deallocators.iter().find(|entry| is_named(&entry.function))?;
        Some(Signature::releasing(Release::Free(entry.pointer)))
    };
    Some(Signature { configured: true, ..allocator.or_else(deallocator)? })
}

/// The allocators of C, C++ and OpenMP.
pub fn standard(link_name: &str) -> Option<Signature> {
    use {Delivery::Stored, Release::*, Size::*};
    Some(match link_name {
        "malloc" | "valloc" | "pvalloc" | "omp_alloc" | "kmp_malloc" | "kmp_aligned_malloc" => {
            Signature::returning(Bytes(0))
        }
        "aligned_alloc" | "memalign" | "omp_aligned_alloc" | "__kmpc_alloc" => Signature::returning(Bytes(1)),
        "__kmpc_aligned_alloc" => Signature::returning(Bytes(2)),
        "calloc" | "omp_calloc" | "kmp_calloc" => Signature::returning(Product(0, 1)),
        "omp_aligned_calloc" => Signature::returning(Product(1, 2)),
        "realloc" | "omp_realloc" | "kmp_realloc" => Signature::returning(Bytes(1)).and(Replace(0)),
        "reallocarray" => Signature::returning(Product(1, 2)).and(Replace(0)),
        "mmap" | "mmap64" => Signature::returning(Bytes(1)).of(Region::Pages),
        "mremap" => Signature::returning(Bytes(2)).of(Region::Pages).and(Unmap { address: 0, bytes: 1 }),
        "posix_memalign" => Signature::allocator(Bytes(2), Stored(0, Some(Relation::Equal))),
        "strdup" | "strndup" | "__strdup" | "__strndup" => Signature::returning(String),
        "asprintf" | "vasprintf" | "__asprintf_chk" | "__vasprintf_chk" => {
            Signature::allocator(String, Stored(0, Some(Relation::GreaterOrEqual)))
        }
        "free" | "free_sized" | "free_aligned_sized" | "omp_free" | "kmp_free" => Signature::releasing(Free(0)),
        "__kmpc_free" => Signature::releasing(Free(1)),
        "munmap" => Signature::releasing(Unmap { address: 0, bytes: 1 }),
        _ if is_operator(link_name, ["_Znwm", "_Znam"]) => Signature::returning(Bytes(0)),
        _ if is_operator(link_name, ["_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm"]) => Signature::releasing(Free(0)),
        _ => return None,
    })
}

/// Whether the name is a plain, aligned or non-throwing form of one of these mangled global operators.
fn is_operator<const N: usize>(name: &str, operators: [&str; N]) -> bool {
    let name = name.strip_suffix("RKSt9nothrow_t").unwrap_or(name);
    operators.contains(&name.strip_suffix("St11align_val_t").unwrap_or(name))
}

fn mpi(function: &Symbol) -> Option<Signature> {
    let (base, region) = match mpi_procedure(function)?.0.name {
        "MPI_Alloc_mem" => (2, Region::Heap),
        "MPI_Win_allocate" => (4, Region::Heap),
        "MPI_Win_allocate_shared" => (4, Region::Window),
        "MPI_Free_mem" => return Some(Signature::releasing(Release::Free(0))),
        _ => return None,
    };
    let signature = match function.link_name().contains("MPI_") {
        true => Signature::allocator(Size::Bytes(0), Delivery::Stored(base, Some(Relation::Equal))),
        false => Signature::allocator(Size::ByReference(0), Delivery::Stored(base, None)),
    };
    Some(signature.of(region))
}

fn gpu(link_name: &str) -> Option<Signature> {
    let (residence, size) = match gpu_table::function(link_name)?.action {
        Action::Allocate(residence, gpu_table::Size::Bytes) => (residence, Size::Bytes(1)),
        Action::Allocate(residence, gpu_table::Size::Pitched) => (residence, Size::Pitched { pitch: 1, rows: 3 }),
        Action::AllocateForOpenMp => {
            return Some(Signature::returning(Size::Bytes(0)).of(Region::Gpu(Residence::OpenMp)));
        }
        Action::Free { .. } => return Some(Signature::releasing(Release::FreeOnGpu)),
        _ => return None,
    };
    Some(Signature::allocator(size, Delivery::Stored(0, Some(Relation::Equal))).of(Region::Gpu(residence)))
}
