//! MPI's procedures as data: the one table behind the checker's interceptors and the Fortran modules.
//!
//! `procedures.txt` holds the signatures, and the [`roles`] that say what each procedure does. [`transfers`] adds what the standard says only in prose: which count and
//! datatype describe a buffer, and on which ranks it is significant.

mod parse;
pub mod roles;
pub mod transfers;

use std::sync::LazyLock;

/// Every procedure, whether or not the installed MPI has it. A procedure's position is its number.
pub fn procedures() -> &'static [Procedure] {
    static TABLE: LazyLock<Vec<Procedure>> = LazyLock::new(|| {
        parse::table(include_str!("procedures.txt")).unwrap_or_else(|line| unreachable!("malformed entry: {line}"))
    });
    &TABLE
}

/// The procedure behind a linker symbol of any binding: `MPI_Send`, `PMPI_Send_c`, `mpi_send_`, `mpi_send_f08ts_`.
pub fn find(symbol: &str) -> Option<(&'static Procedure, Form)> {
    let symbol = symbol.to_ascii_lowercase();
    let name = symbol.strip_prefix('p').unwrap_or(&symbol).trim_end_matches('_');
    // Open MPI 4 has the persistent collectives as extensions.
    let name = &if name.ends_with("_init") { name.replace("mpix_", "mpi_") } else { name.to_owned() };
    let large = name.strip_suffix("_c").or_else(|| name.strip_suffix("_large"));
    let name = large.unwrap_or(name);
    let name = ["_f08ts", "_f08"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let procedure = procedures().iter().find(|procedure| procedure.name.eq_ignore_ascii_case(name))?;
    match large {
        Some(_) => procedure.has_large_form.then_some((procedure, Form::Large)),
        None => Some((procedure, Form::Plain)),
    }
}

/// Whether a symbol is an MPI procedure that the table lacks, and that may therefore make or free objects unseen.
pub fn is_unknown_procedure(symbol: &str) -> bool {
    const WITHOUT_OBJECTS: [&str; 11] = [
        "mpi_t_",
        "_f2c",
        "_c2f",
        "_f082c",
        "_toint",
        "_fromint",
        "_pcontrol",
        "_fn",
        "query_",
        "_type_extent",
        "_sizeof",
    ];
    let name = symbol.to_ascii_lowercase();
    let name = name.strip_prefix('p').unwrap_or(&name);
    (name.starts_with("mpi_") || name.starts_with("mpix_"))
        && !WITHOUT_OBJECTS.iter().any(|part| name.contains(part))
        && find(name).is_none()
}

#[derive(Debug, PartialEq, Eq)]
pub struct Procedure {
    /// As C spells it: `MPI_Send`.
    pub name: &'static str,
    /// The parameters of all bindings and forms, in order, without Fortran's `ierror`.
    pub parameters: Vec<Parameter>,
    pub returns: Returns,
    /// Whether there is a large-count form: `MPI_Send_c` in C, an overload in `mpi_f08`.
    pub has_large_form: bool,
    pub in_c: bool,
    /// In `mpif.h` and the `mpi` module.
    pub in_f90: bool,
    pub in_f08: bool,
    pub semantics: roles::Semantics,
}

impl Procedure {
    pub fn c_parameters(&self, form: Form) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(move |parameter| form == Form::Large || !parameter.large_only)
    }

    /// Without `ierror`, which follows them if the procedure returns [`Returns::ErrorCode`].
    pub fn fortran_parameters(&self, form: Form) -> impl Iterator<Item = &Parameter> {
        self.c_parameters(form).filter(|parameter| !parameter.c_only)
    }

    /// Equal for collectives that ranks may mix. Libraries allow that for file accesses with and without an offset.
    pub fn collective_kind(&self) -> String {
        self.name.replace("_at_", "_")
    }

    pub fn forms(&self) -> impl Iterator<Item = Form> {
        std::iter::once(Form::Plain).chain(self.has_large_form.then_some(Form::Large))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// The large-count form of MPI 4.
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    /// An `int` in C; in Fortran the procedure is a subroutine with a last argument `ierror`.
    ErrorCode,
    Address,
    Double,
    Nothing,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The standard's name, which is also Fortran's argument keyword.
    pub name: &'static str,
    pub kind: Kind,
    /// The direction of the value passed. A handle whose object changes but which itself stays the same is `In`.
    pub intent: Intent,
    /// An array's extents in Fortran's order, each a number, a parameter's name or `*`. Empty for a scalar.
    pub extents: Vec<&'static str>,
    /// MPI may use the memory after the call has returned.
    pub asynchronous: bool,
    /// Fortran declares no `INTENT`, because a constant such as `MPI_UNWEIGHTED` may be passed. The same holds,
    /// without this mark, for buffers and statuses that are not `In`.
    pub without_intent: bool,
    pub c_only: bool,
    pub large_only: bool,
    /// It is significant only on the root or leader of the call.
    pub leader_only: bool,
    /// A handle that C passes by address although it does not change.
    pub by_address: bool,
    /// A handle that may be null.
    pub nullable: bool,
    /// A datatype that must be committed, although it describes none of the call's buffers.
    pub committed: bool,
    /// All ranks of a collective must pass the same. Of a datatype that is its extent.
    pub same: bool,
    /// A handle that is returned, but need not be a new object or the program's to free.
    pub lent: bool,
}

impl Parameter {
    /// Whether it is a count, size, offset or displacement, or an array of them.
    pub fn is_count_or_displacement(&self) -> bool {
        matches!(self.kind, Kind::Integer(integer) if !matches!(integer, Integer::Plain | Integer::Rank | Integer::Tag))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    In,
    Out,
    InOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A choice argument: memory of any type.
    Buffer,
    Integer(Integer),
    Logical,
    /// With its length, if that is fixed by a constant or by another parameter.
    String(Option<&'static str>),
    Handle(Handle),
    /// `MPI_Status`; an `INTEGER` array in `mpif.h` and the `mpi` module.
    Status,
    /// An `INTEGER` array in every Fortran binding.
    F90Status,
    /// `TYPE(MPI_Status)` in every Fortran binding.
    F08Status,
    /// A procedure with the named interface.
    Callback(&'static str),
    /// Receives the address of new memory: `TYPE(C_PTR)`, or before `mpi_f08` also an address-sized integer.
    BasePointer,
    /// Receives the address of a detached buffer: `TYPE(C_PTR)`, or before `mpi_f08` a choice argument.
    BufferPointer,
    /// An attribute value or extra state: `void *` in C, an integer of this width in Fortran.
    State(Width),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integer {
    Plain,
    Rank,
    Tag,
    /// `int`, or `MPI_Count` in the large form.
    Count,
    /// `int`, or `MPI_Aint` in the large form.
    Displacement,
    /// `MPI_Aint`, or `MPI_Count` in the large form.
    Bytes,
    Address,
    Offset,
    /// `MPI_Count` in both forms.
    BigCount,
}

impl Integer {
    pub fn width(self, form: Form) -> Width {
        match (self, form) {
            (Self::Plain | Self::Rank | Self::Tag, _) | (Self::Count | Self::Displacement, Form::Plain) => Width::Int,
            (Self::Address, _) | (Self::Displacement, Form::Large) | (Self::Bytes, Form::Plain) => Width::Address,
            (Self::BigCount, _) | (Self::Count | Self::Bytes, Form::Large) => Width::Count,
            (Self::Offset, _) => Width::Offset,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// `int`, default `INTEGER`.
    Int,
    /// `MPI_Aint`, `MPI_ADDRESS_KIND`.
    Address,
    /// `MPI_Offset`, `MPI_OFFSET_KIND`.
    Offset,
    /// `MPI_Count`, `MPI_COUNT_KIND`.
    Count,
}

impl Width {
    pub fn c_type(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Address => "MPI_Aint",
            Self::Offset => "MPI_Offset",
            Self::Count => "MPI_Count",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    Comm,
    Datatype,
    Errhandler,
    File,
    Group,
    Info,
    Message,
    Op,
    Request,
    Session,
    Win,
}

impl Handle {
    /// The type's name in C and in `mpi_f08`.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Comm => "MPI_Comm",
            Self::Datatype => "MPI_Datatype",
            Self::Errhandler => "MPI_Errhandler",
            Self::File => "MPI_File",
            Self::Group => "MPI_Group",
            Self::Info => "MPI_Info",
            Self::Message => "MPI_Message",
            Self::Op => "MPI_Op",
            Self::Request => "MPI_Request",
            Self::Session => "MPI_Session",
            Self::Win => "MPI_Win",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_of_all_bindings_lead_to_one_procedure() {
        let found = |symbol| find(symbol).map(|(procedure, form)| (procedure.name, form));
        for symbol in ["MPI_Send", "PMPI_Send", "mpi_send_", "MPI_SEND", "mpi_send_f08_", "mpi_send_f08ts_"] {
            assert_eq!(found(symbol), Some(("MPI_Send", Form::Plain)), "{symbol}");
        }
        assert_eq!(found("MPI_Send_c"), Some(("MPI_Send", Form::Large)));
        assert_eq!(found("mpi_send_f08ts_large_"), Some(("MPI_Send", Form::Large)));
        assert_eq!(found("MPI_Wait_c"), None);
        assert_eq!(found("printf"), None);
    }

    #[test]
    fn only_extensions_that_may_make_objects_are_unknown() {
        let unknown = ["MPIX_Grequest_start", "PMPIX_Comm_shrink", "mpix_comm_shrink_", "MPI_Newer_call"];
        assert!(unknown.into_iter().all(is_unknown_procedure));
        let known = ["MPI_Isend", "MPIX_Bcast_init", "MPI_Comm_f2c", "MPIX_Query_cuda_support", "MPI_T_init", "mpirun"];
        assert!(!known.into_iter().any(is_unknown_procedure));
    }

    #[test]
    fn bindings_and_forms_select_their_parameters() {
        let (init, _) = find("MPI_Init_thread").unwrap();
        let names: Vec<_> = init.fortran_parameters(Form::Plain).map(|parameter| parameter.name).collect();
        assert_eq!(names, ["required", "provided"]);
        let (envelope, _) = find("MPI_Type_get_envelope").unwrap();
        assert_eq!(envelope.c_parameters(Form::Plain).count(), 5);
        assert_eq!(envelope.c_parameters(Form::Large).count(), 6);
    }

    #[test]
    fn extents_name_parameters() {
        for procedure in procedures() {
            for extent in procedure.parameters.iter().flat_map(|parameter| &parameter.extents) {
                let named = procedure.parameters.iter().any(|parameter| parameter.name == *extent);
                assert!(named || matches!(*extent, "*" | "3"), "{}: {extent}", procedure.name);
            }
        }
    }
}
