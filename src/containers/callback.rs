//! A `Box<dyn FnOnce()>` that needs no allocation for a closure of up to three words.
//!
//! A `Callback` is the closure's bytes, beside a function that knows the closure's type. A larger
//! closure is boxed first, and the box is stored. `docs/performance.md` has what this `unsafe` gains.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

type Word = MaybeUninit<usize>;
type Storage = [Word; 3];

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Call,
    Drop,
}

pub(crate) struct Callback {
    /// Moves the closure out of `storage`. Made for the closure's type, and called exactly once.
    /// It takes the words by value, in registers. Passing a pointer makes the CPU read back, in
    /// one wide load, words that it has only just stored one by one, and that stalls it.
    consume: unsafe fn(Word, Word, Word, Fate),
    storage: Storage,
    not_send: PhantomData<*mut ()>,
}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Storage>()
}

/// # Safety
/// The words hold an `F`, which is not used again.
unsafe fn consume<F: FnOnce()>(a: Word, b: Word, c: Word, fate: Fate) {
    let storage: Storage = [a, b, c];
    // SAFETY: the caller gives up the `F` that is there.
    let closure = unsafe { storage.as_ptr().cast::<F>().read() };
    if fate == Fate::Call {
        closure();
    }
}

impl Callback {
    #[inline]
    pub fn new<F: FnOnce() + 'static>(closure: F) -> Self {
        if const { fits::<F>() } { Self::inline(closure) } else { Self::inline(Box::new(closure)) }
    }

    /// A callback that does nothing, to leave where one has been taken out.
    pub fn noop() -> Self {
        Self::new(|| ())
    }

    fn inline<F: FnOnce() + 'static>(closure: F) -> Self {
        assert!(fits::<F>());
        let mut storage = [Word::uninit(); 3];
        // SAFETY: `storage` is large enough and aligned for an `F`, as just asserted.
        unsafe { storage.as_mut_ptr().cast::<F>().write(closure) };
        Callback { consume: consume::<F>, storage, not_send: PhantomData }
    }

    #[inline]
    pub fn call(self) {
        let this = ManuallyDrop::new(self);
        let [a, b, c] = this.storage;
        // SAFETY: `consume` matches what `storage` holds, and `Drop` will not run after it.
        unsafe { (this.consume)(a, b, c, Fate::Call) }
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        let [a, b, c] = self.storage;
        // SAFETY: `consume` matches what `storage` holds, and `call` never gets here.
        unsafe { (self.consume)(a, b, c, Fate::Drop) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::catch;
    use std::cell::Cell;
    use std::rc::Rc;

    /// Calls one callback and drops another, each of which owns a `payload`.
    fn check<P: Copy + PartialEq + 'static>(payload: P) {
        let calls = Rc::new(Cell::new(0));
        let make = || {
            let (calls, copy) = (calls.clone(), payload);
            Callback::new(move || {
                assert!((&raw const copy).is_aligned() && copy == payload);
                calls.set(calls.get() + 1);
            })
        };
        make().call();
        drop(make());
        assert_eq!((calls.get(), Rc::strong_count(&calls)), (1, 1));
    }

    #[test]
    fn closures_of_every_size_and_alignment_run_or_drop_once() {
        #[derive(Clone, Copy, PartialEq)]
        #[repr(align(64))]
        struct Aligned<T>(T);
        check(());
        check(7_usize);
        check([7_usize; 2]);
        check([7_u8; 4096]);
        check(Aligned(7_u8));
        check(Aligned(()));
    }

    #[test]
    fn a_panic_in_the_closure_or_its_drop_releases_it_once() {
        struct Bomb(#[expect(dead_code)] Rc<()>);
        impl Drop for Bomb {
            fn drop(&mut self) {
                panic!("boom");
            }
        }
        let token = Rc::new(());
        let armed = || {
            let bomb = Bomb(token.clone());
            Callback::new(move || drop(bomb))
        };
        assert!(catch(|| armed().call()).is_err());
        assert!(catch(|| drop(armed())).is_err());
        assert_eq!(Rc::strong_count(&token), 1);
    }
}
