//! The memory that windows expose, and the buffers of one-sided operations until their epoch ends.

use super::requests::Requests;
use super::{Deaths, Held, HeldBuffers, has_room};
use crate::Handle;
use crate::call::{Argument, Call, Signature};
use rustc_hash::FxHashMap;

pub struct Synchronisation {
    window: Argument,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Fence {
        assertions: Argument,
    },
    /// Completes this rank's operations, on one target or on all.
    Access {
        target: Option<Argument>,
    },
    /// Ends an epoch in which other ranks use this rank's memory.
    Exposure,
    Free,
}

impl Synchronisation {
    pub fn new(signature: &Signature) -> Option<Self> {
        let kind = match signature.short_name().strip_prefix("Win_")? {
            "fence" => Kind::Fence { assertions: signature.argument("assert")? },
            "complete" | "unlock" | "unlock_all" | "flush" | "flush_all" | "flush_local" | "flush_local_all" => {
                Kind::Access { target: signature.argument("rank") }
            }
            "wait" | "test" => Kind::Exposure,
            "free" => Kind::Free,
            _ => return None,
        };
        Some(Self { window: signature.argument("win")?, kind })
    }
}

#[derive(Default)]
struct Window {
    exposed: HeldBuffers,
    /// By target and allocation. The first use of an address is kept, since it is the first that can die.
    origins: FxHashMap<i64, FxHashMap<usize, Held>>,
    /// Whether the last fence may have opened an epoch.
    is_fenced: bool,
}

#[derive(Default)]
pub struct Windows(FxHashMap<Handle, Window>);

impl Windows {
    pub fn expose(&mut self, window: Handle, memory: &[Held]) {
        self.0.insert(window, Window { exposed: memory.into(), ..Window::default() });
    }

    pub fn access(&mut self, window: Handle, target: i64, buffers: HeldBuffers) {
        let origins = self.0.entry(window).or_default().origins.entry(target).or_default();
        for held in buffers {
            if has_room(origins.len()) {
                origins.entry(held.watch.block.base).or_insert(held);
            }
        }
    }

    pub fn synchronise(&mut self, plan: &Synchronisation, call: &Call, requests: &mut Requests, deaths: &mut Deaths) {
        if let Kind::Free = plan.kind {
            call.handle_at(plan.window, 0).and_then(|handle| self.0.remove(&handle));
            return;
        }
        let handle = call.handle(plan.window);
        let window = self.0.entry(handle).or_default();
        let target = match plan.kind {
            Kind::Exposure | Kind::Free => return deaths.sift(&mut window.exposed),
            Kind::Access { target } => target.map(|target| call.integer(target)),
            Kind::Fence { assertions } => {
                let (assertions, constants) = (call.integer(assertions), deaths.checker.constants);
                if window.is_fenced && assertions & constants.mode_noprecede == 0 {
                    deaths.sift(&mut window.exposed);
                }
                window.is_fenced = assertions & constants.mode_nosucceed == 0;
                None
            }
        };
        let ends = |own| target.is_none_or(|target| target == own);
        for held in window.origins.extract_if(|&own, _| ends(own)).flat_map(|(_, origins)| origins.into_values()) {
            deaths.is_alive(&held);
        }
        requests.finish_accesses(|window, own| window == handle && ends(own), deaths);
    }
}
