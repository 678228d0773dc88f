//! The program's memory during one search, and the values that the optimiser keeps out of it.

use rustc_hash::FxHashMap;

use crate::process;

/// It divides the size of a page.
const CHUNK: usize = 1024;
/// Above all addresses of a process. Values that lie in registers get addresses from here on, so far apart.
const PIECED: usize = 0xfff0 << 48;
const SPACING: usize = 1 << 24;

#[derive(Default)]
pub struct Memory {
    chunks: FxHashMap<usize, Option<Box<[u8; CHUNK]>>>,
    pieced: Vec<Vec<Option<u8>>>,
}

impl Memory {
    /// Gives an address to a value, of which some bytes may be unknown.
    pub fn place(&mut self, bytes: Vec<Option<u8>>) -> usize {
        self.pieced.push(bytes);
        PIECED + (self.pieced.len() - 1) * SPACING
    }

    pub fn is_pieced(address: usize) -> bool {
        address >= PIECED
    }

    pub fn byte(&mut self, address: usize) -> Option<u8> {
        if let Some(offset) = address.checked_sub(PIECED) {
            return *self.pieced.get(offset / SPACING)?.get(offset % SPACING)?;
        }
        Some(self.chunk(address)?[address % CHUNK])
    }

    /// An unsigned number of at most 8 bytes.
    pub fn number(&mut self, address: usize, size: usize) -> Option<usize> {
        let mut bytes = [0; 8];
        let (wanted, start) = (bytes.get_mut(..size)?, address % CHUNK);
        if address < PIECED && start + size <= CHUNK {
            wanted.copy_from_slice(&self.chunk(address)?[start..start + size]);
        } else {
            for (offset, byte) in wanted.iter_mut().enumerate() {
                *byte = self.byte(address.wrapping_add(offset))?;
            }
        }
        Some(usize::from_le_bytes(bytes))
    }

    pub fn word(&mut self, address: usize) -> Option<usize> {
        self.number(address, size_of::<usize>())
    }

    fn chunk(&mut self, address: usize) -> Option<&[u8; CHUNK]> {
        let read = |&start: &usize| {
            let mut chunk = Box::new([0; CHUNK]);
            process::read(start, &mut *chunk).then_some(chunk)
        };
        self.chunks.entry(address - address % CHUNK).or_insert_with_key(read).as_deref()
    }
}
