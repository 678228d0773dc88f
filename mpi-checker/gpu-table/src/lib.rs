//! What the functions of CUDA's runtime and driver, of HIP and of OpenMP's devices do to memory and streams.
//!
//! The passes, the wrappers and the checker all ask here. A `usize` is the position of a word among a call's
//! arguments, from 0. Each argument is one word, but a `dim3` is two.

#![forbid(unsafe_code)]

pub use typeart_rt_abi::Residence;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    pub action: Action,
    /// Its default stream is the calling thread's, and not the legacy one.
    pub is_per_thread: bool,
}

/// The stream that a call works on. `None` is the default stream.
pub type StreamArgument = Option<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It stores the address through its first argument, and returns 0.
    Allocate(Residence, Size),
    /// It takes the size, and returns the address.
    AllocateForOpenMp,
    /// The block is its first argument.
    Free {
        waits_for_device: bool,
    },
    Copy {
        to: Area,
        from: Area,
        stream: StreamArgument,
    },
    Fill(Area, StreamArgument),
    /// The kernel comes first. `parameters` points to the address of each of its arguments.
    Launch {
        parameters: usize,
        stream: usize,
    },
    /// Work whose memory is not followed. It still orders streams.
    Enqueue(usize),
    /// The host's code runs in the stream that comes first, or exchanges signals with it through memory.
    MeetHost,
    /// When it returns, the stream's work is done.
    WaitForStream(StreamArgument),
    WaitForDevice,
    WaitForEvent,
    /// These are like waiting if they return 0.
    QueryStream,
    QueryEvent,
    /// The events are its second and third argument.
    TimeEvents,
    /// The event, and then the stream.
    RecordEvent,
    /// The stream, and then the event.
    StreamWaitsForEvent,
    /// It stores the stream through its first argument. The position is that of its flags.
    CreateStream(Option<usize>),
    DestroyStream,
    DestroyEvent,
    BeginCapture,
    EndCapture,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// The second argument.
    Bytes,
    /// The pitch that is stored through the second argument, times the fourth.
    Pitched,
    /// It fills in a `cudaPitchedPtr`, for the `cudaExtent` that follows.
    Volume,
}

/// Rows of `width` items of `unit` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    pub address: usize,
    pub width: usize,
    pub unit: u8,
    /// The pitch and the height, if there is more than one row.
    pub rows: Option<(usize, usize)>,
}

/// Whether the name is one of CUDA's runtime or of HIP, and not of the driver or OpenMP.
pub fn is_of_runtime(symbol: &str) -> bool {
    (symbol.starts_with("cuda") || symbol.starts_with("hip")) && function(symbol).is_some()
}

pub fn function(symbol: &str) -> Option<Function> {
    let per_thread = || ["_ptsz", "_ptds", "_spt"].into_iter().find_map(|suffix| symbol.strip_suffix(suffix));
    let shared = |action| Some(Function { action, is_per_thread: false });
    let device = match symbol.as_bytes() {
        [b'c', b'u', ..] | [b'_', b'_', b'c', b'u', ..] => Residence::Cuda,
        [b'h', b'i', b'p', ..] => Residence::Hip,
        b"omp_target_alloc" => return shared(Action::AllocateForOpenMp),
        b"omp_target_free" => return shared(Action::Free { waits_for_device: false }),
        _ => return None,
    };
    let name = per_thread().unwrap_or(symbol);
    let name = name.strip_suffix("_v2").unwrap_or(name);
    let action = match name {
        "cuLaunchKernel" | "cuLaunchCooperativeKernel" | "hipModuleLaunchKernel" => Action::Enqueue(8),
        "__cudaLaunchKernel" => Action::Enqueue(7),
        "cuMemcpyAsync" => action("MemcpyDtoDAsync", device)?,
        "cuMemcpy2DAsync" => Action::Enqueue(1),
        "cuMemcpy2D" | "cuMemcpy2DUnaligned" => Action::WaitForStream(None),
        "cuStreamCreate" => Action::CreateStream(Some(1)),
        // Programs give such names to functions of their own.
        _ if name.starts_with("cudaMemAlloc") || name.starts_with("cudaMemFree") => return None,
        _ => match name.strip_prefix("cuda").or(name.strip_prefix("hip")) {
            Some(rest) => action(rest, device)?,
            None => action(name.strip_prefix("cu").filter(|rest| is_of_driver(rest))?, device)?,
        },
    };
    Some(Function { action, is_per_thread: per_thread().is_some() })
}

fn is_of_driver(name: &str) -> bool {
    let groups = ["Mem", "Stream", "Event", "Ctx", "Graph", "LaunchHostFunc"];
    groups.iter().any(|group| name.starts_with(group)) && !["Memset", "MemsetAsync"].contains(&name)
}

/// By the name without its prefix, for the functions whose arguments are the same in each interface that has them.
fn action(name: &str, device: Residence) -> Option<Action> {
    use Action::*;
    let row = |address, width, unit| Area { address, width, unit, rows: None };
    let rows = |address, width, height| Area { address, width, unit: 1, rows: Some((address + 1, height)) };
    let (plain, is_async) = name.strip_suffix("Async").map_or((name, false), |plain| (plain, true));
    let stream = |position| is_async.then_some(position);
    // Blocking forms count as waiting even where they need not, since their memory is not followed.
    let unfollowed = |position| stream(position).map_or(WaitForStream(None), Enqueue);
    Some(match plain {
        "Malloc" | "MemAlloc" | "MallocFromPool" | "MemAllocFromPool" | "ExtMallocWithFlags" => {
            Allocate(device, Size::Bytes)
        }
        "MallocPitch" | "MemAllocPitch" => Allocate(device, Size::Pitched),
        "Malloc3D" => Allocate(device, Size::Volume),
        "MallocManaged" | "MemAllocManaged" => Allocate(Residence::Managed, Size::Bytes),
        "MallocHost" | "HostAlloc" | "HostMalloc" | "MemAllocHost" | "MemHostAlloc" => {
            Allocate(Residence::Pinned, Size::Bytes)
        }
        "Free" | "MemFree" | "FreeHost" | "HostFree" | "MemFreeHost" => Free { waits_for_device: !is_async },

        "Memcpy" => Copy { to: row(0, 2, 1), from: row(1, 2, 1), stream: stream(4) },
        "MemcpyHtoD" | "MemcpyDtoH" | "MemcpyDtoD" => Copy { to: row(0, 2, 1), from: row(1, 2, 1), stream: stream(3) },
        "MemcpyPeer" => Copy { to: row(0, 4, 1), from: row(2, 4, 1), stream: stream(5) },
        "Memcpy2D" => Copy { to: rows(0, 4, 5), from: rows(2, 4, 5), stream: stream(7) },
        "Memset" | "MemsetD8" => Fill(row(0, 2, 1), stream(3)),
        "MemsetD16" => Fill(row(0, 2, 2), stream(3)),
        "MemsetD32" => Fill(row(0, 2, 4), stream(3)),
        "Memset2D" => Fill(rows(0, 3, 4), stream(5)),
        "Memcpy3D" | "Memcpy3DPeer" | "MemcpyParam2D" | "DrvMemcpy3D" => unfollowed(1),
        "MemcpyToSymbol" | "MemcpyFromSymbol" => unfollowed(5),
        "Memcpy2DToArray" | "Memcpy2DFromArray" => unfollowed(8),
        "MemcpyToArray" | "MemcpyFromArray" => unfollowed(6),
        "MemcpyWithStream" => WaitForStream(Some(4)),
        "LaunchKernel" | "LaunchCooperativeKernel" => Launch { parameters: 5, stream: 7 },
        "GraphLaunch" => Enqueue(1),
        "LaunchHostFunc" | "StreamAddCallback" | "StreamWaitValue32" | "StreamWaitValue64" | "StreamWriteValue32"
        | "StreamWriteValue64" | "StreamBatchMemOp" => MeetHost,

        "DeviceSynchronize" | "ThreadSynchronize" | "CtxSynchronize" | "DeviceReset" => WaitForDevice,
        "StreamSynchronize" => WaitForStream(Some(0)),
        "StreamQuery" => QueryStream,
        "EventSynchronize" => WaitForEvent,
        "EventQuery" => QueryEvent,
        "EventElapsedTime" => TimeEvents,
        "EventRecord" | "EventRecordWithFlags" => RecordEvent,
        "StreamWaitEvent" => StreamWaitsForEvent,
        "StreamCreate" => CreateStream(None),
        "StreamCreateWithFlags" | "StreamCreateWithPriority" => CreateStream(Some(1)),
        "StreamDestroy" => DestroyStream,
        "EventDestroy" => DestroyEvent,
        "StreamBeginCapture" | "StreamBeginCaptureToGraph" => BeginCapture,
        "StreamEndCapture" => EndCapture,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn action(symbol: &str) -> Option<Action> {
        function(symbol).map(|function| function.action)
    }

    #[test]
    fn the_driver_has_its_own_arguments_under_some_of_the_runtimes_names() {
        let stream = |symbol| match action(symbol) {
            Some(Action::Copy { stream, .. }) => stream,
            Some(Action::Launch { stream, .. } | Action::Enqueue(stream)) => Some(stream),
            other => panic!("{symbol} is {other:?}"),
        };
        assert_eq!(["cudaMemcpyAsync", "hipMemcpyAsync", "cuMemcpyAsync"].map(stream), [4, 4, 3].map(Some));
        assert_eq!(["cudaMemcpy2DAsync", "cuMemcpy2DAsync_v2"].map(stream), [7, 1].map(Some));
        assert_eq!(["cudaLaunchKernel", "cuLaunchKernel_ptsz"].map(stream), [7, 8].map(Some));
        assert_eq!(["cudaMemcpy", "cuMemcpyDtoH_v2"].map(stream), [None; 2]);
    }

    #[test]
    fn a_suffix_chooses_the_default_stream() {
        let names = ["cudaMemcpy", "cudaMemcpy_ptds", "cuMemcpyDtoHAsync_v2_ptsz", "hipStreamSynchronize_spt"];
        assert_eq!(names.map(|name| function(name).unwrap().is_per_thread), [false, true, true, true]);
    }

    #[test]
    fn each_interface_allocates_on_its_own_devices() {
        assert_eq!(action("cuMemAllocPitch_v2"), Some(Action::Allocate(Residence::Cuda, Size::Pitched)));
        assert_eq!(action("hipMallocAsync"), Some(Action::Allocate(Residence::Hip, Size::Bytes)));
        assert_eq!(["curl_free", "cudaMallocArray", "cuMalloc", "cudaMemAlloc"].map(action), [None; 4]);
    }
}
