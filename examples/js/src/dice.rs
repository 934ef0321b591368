//! A script's random numbers.
//!
//! Runs that are compared share a seed, so that their outputs do not differ by chance.

use crate::bytes::Bytes;
use crate::host::HOST;
use crate::native::Native;
use ring::hmac;
use rquickjs::{Ctx, Exception, Result};
use std::cell::{Cell, RefCell};

pub type Seed = [u8; 16];

pub fn new_seed() -> std::result::Result<Seed, getrandom::Error> {
    let mut seed = Seed::default();
    getrandom::fill(&mut seed).map(|()| seed)
}

pub struct Dice {
    /// `crypto`'s bytes are this key's signatures of 0, 1, 2 and so on.
    key: hmac::Key,
    blocks: Cell<u64>,
    /// For `Math.random`, which must be quick and need not be secret.
    numbers: RefCell<fastrand::Rng>,
}

impl Dice {
    pub fn new(seed: Seed) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA512, &seed);
        let start = hmac::sign(&key, b"Math.random");
        let start = start.as_ref().first_chunk().expect("a signature has 64 bytes");
        let numbers = fastrand::Rng::with_seed(u64::from_le_bytes(*start)).into();
        Dice { key, blocks: Cell::new(0), numbers }
    }

    fn fill(&self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(self.key.algorithm().digest_algorithm().output_len()) {
            let block = self.blocks.replace(self.blocks.get() + 1);
            let signature = hmac::sign(&self.key, &block.to_le_bytes());
            chunk.copy_from_slice(&signature.as_ref()[..chunk.len()]);
        }
    }
}

pub fn define(native: &Native) -> Result<()> {
    if HOST.with(|host| host.dice.is_some()) {
        native.function("seededRandom", || {
            HOST.with(|host| host.dice.as_ref().map(|dice| dice.numbers.borrow_mut().f64()))
        })?;
    }
    native.function("randomBytes", |ctx: Ctx, length: usize| {
        let mut bytes = vec![0; length];
        let filled = HOST.with(|host| match &host.dice {
            Some(dice) => {
                dice.fill(&mut bytes);
                Ok(())
            }
            None => getrandom::fill(&mut bytes),
        });
        filled.map(|()| Bytes(bytes)).map_err(|_| Exception::throw_message(&ctx, "no random bytes"))
    })
}
