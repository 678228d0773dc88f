use std::marker::PhantomData;

use super::atomic::{AtomicPtr, Ordering};

/// An atomic `Option<&'static T>`.
#[repr(transparent)]
pub struct Published<T: 'static> {
    pub(super) target: AtomicPtr<T>,
    pub(super) shared: PhantomData<&'static T>,
}

impl<T> Default for Published<T> {
    fn default() -> Self {
        Self { target: AtomicPtr::new(std::ptr::null_mut()), shared: PhantomData }
    }
}

impl<T> Published<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or came from a `&'static T`.
        unsafe { self.target.load(Ordering::Acquire).as_ref() }
    }

    pub fn set(&self, value: &'static T) {
        self.target.store(std::ptr::from_ref(value).cast_mut(), Ordering::Release);
    }
}
