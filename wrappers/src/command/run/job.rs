//! Runs the user's command, and passes on the signals that are meant for it.

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, c_int, sigset_t};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{io, mem::MaybeUninit, ptr, thread};

/// Batch systems use the last four to announce a time limit.
const FORWARDED: [c_int; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU];

/// Returns the command's status as a shell would. The signals stay blocked afterwards, so that the report of a job
/// that is being cancelled still gets written.
///
/// `meanwhile` runs on a thread of its own, and is to return when the sender of its channel is gone.
pub fn run(mut command: Command, meanwhile: impl FnOnce(Receiver<()>) + Send) -> io::Result<u8> {
    let awaited = signal_set(FORWARDED.into_iter().chain([SIGCHLD]));
    let mut original = signal_set([]);
    // SAFETY: both sets are initialised. An inherited, ignored SIGCHLD would lose the child's status.
    unsafe {
        libc::signal(SIGCHLD, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut original);
    }
    // SAFETY: both calls are plain system calls, which are allowed between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            // SIGKILL cannot be passed on, but the job should not outlive us.
            libc::prctl(libc::PR_SET_PDEATHSIG, SIGTERM);
            libc::sigprocmask(libc::SIG_SETMASK, &original, ptr::null_mut());
            Ok(())
        })
    };
    let (child, witness) = (command.spawn()?, Witness::new());
    thread::scope(|scope| {
        let (_until_the_end, end) = mpsc::channel();
        // It inherits the blocked signals. Without it, findings are merely shown later.
        let _ = thread::Builder::new().spawn_scoped(scope, || meanwhile(end));
        wait(child, &awaited, witness)
    })
}

/// A process in our group that ends at SIGTERM, and so tells whether that was sent to the whole group.
struct Witness(Option<libc::pid_t>);

impl Witness {
    fn new() -> Self {
        let awaited = signal_set([SIGTERM]);
        // SAFETY: the copy makes only system calls, and inherits the blocked signal.
        unsafe {
            let id = libc::fork();
            if id == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                while libc::sigwaitinfo(&awaited, ptr::null_mut()) != SIGTERM {}
                libc::_exit(0);
            }
            Self((id > 0).then_some(id))
        }
    }

    /// True at most once.
    fn has_ended(&mut self) -> bool {
        // SAFETY: it is our child, and has not been waited for.
        self.0.take_if(|&mut id| unsafe { libc::waitpid(id, ptr::null_mut(), libc::WNOHANG) } == id).is_some()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            // SAFETY: as above.
            unsafe {
                libc::kill(id, libc::SIGKILL);
                libc::waitpid(id, ptr::null_mut(), 0);
            }
        }
    }
}

/// Whether that comes true within so many hundredths of a second.
fn within(steps: u32, mut is_done: impl FnMut() -> bool) -> bool {
    (0..steps).inspect(|_| thread::sleep(Duration::from_millis(10))).any(|_| is_done())
}

fn wait(mut child: Child, awaited: &sigset_t, mut witness: Witness) -> io::Result<u8> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8);
        }
        forward_next(awaited, &mut child, &mut witness);
    }
}

fn forward_next(awaited: &sigset_t, child: &mut Child, witness: &mut Witness) {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: the set is initialised, and zeroes are a valid `siginfo_t` if the call fills in nothing.
    let (signal, info) = unsafe { (libc::sigwaitinfo(awaited, info.as_mut_ptr()), info.assume_init()) };
    // The terminal sends Ctrl-C to the child too, and mpirun takes a second one as an order not to clean up.
    let is_from_keyboard = matches!(signal, SIGINT | SIGQUIT) && info.si_code == libc::SI_KERNEL;
    // So do `timeout` and CI runners with SIGTERM. Should the child have missed it after all, it gets ours late.
    let is_ending = signal == SIGTERM
        && within(20, || witness.has_ended())
        && within(500, || !matches!(child.try_wait(), Ok(None)));
    if FORWARDED.contains(&signal) && !is_from_keyboard && !is_ending {
        // SAFETY: the child has not been waited for, so its id is still its own.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
    }
}

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before anything reads it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}
