//! The hashes of `crypto`. Courses use `pbkdf2` to keep the pool busy.

use crate::bytes::Bytes;
use crate::host::{Callback, HOST, Pace};
use crate::native::Native;
use crate::pool;
use phaseloop::time;
use ring::{digest, pbkdf2};
use rquickjs::{Ctx, Exception, FromJs, Object, Result, Value};
use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::Duration;

/// How fast `pbkdf2` goes on the virtual clock: about what one core does with SHA-512.
const ROUNDS_PER_MILLISECOND: u64 = 2000;

/// The latest keys. A search runs a script thousands of times, and must not derive them in each.
static KNOWN_KEYS: Mutex<VecDeque<(Derivation, Vec<u8>)>> = Mutex::new(VecDeque::new());
const MOST_KNOWN_KEYS: usize = 64;

pub fn define(native: &Native) -> Result<()> {
    native.function("digest", |Hash(_, algorithm), Bytes(bytes)| {
        Bytes(digest::digest(algorithm, &bytes).as_ref().into())
    })?;
    native.function("deriveKeyNow", |derivation: Derivation| {
        if pace() != Pace::Real {
            time::busy(derivation.cost());
        }
        Bytes(derivation.key(pace()))
    })?;
    native.function("deriveKeyOnPool", |derivation: Derivation, done: Callback| {
        let (cost, pace) = (derivation.cost(), pace());
        pool::submit(cost, move || derivation.key(pace), move |key| done.call((Bytes(key),)));
    })?;
    native.function("visitPool", |done: Callback| {
        pool::submit(Duration::ZERO, || (), move |()| done.call(()));
    })
}

fn pace() -> Pace {
    HOST.with(|host| host.setup.pace)
}

#[derive(Clone, PartialEq)]
struct Hash(pbkdf2::Algorithm, &'static digest::Algorithm);

impl<'js> FromJs<'js> for Hash {
    fn from_js(ctx: &Ctx<'js>, name: Value<'js>) -> Result<Self> {
        match String::from_js(ctx, name)?.to_lowercase().replace('-', "").as_str() {
            "sha1" => Ok(Hash(pbkdf2::PBKDF2_HMAC_SHA1, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
            "sha256" => Ok(Hash(pbkdf2::PBKDF2_HMAC_SHA256, &digest::SHA256)),
            "sha384" => Ok(Hash(pbkdf2::PBKDF2_HMAC_SHA384, &digest::SHA384)),
            "sha512" => Ok(Hash(pbkdf2::PBKDF2_HMAC_SHA512, &digest::SHA512)),
            other => {
                let known = "phaseloop-js has sha1, sha256, sha384 and sha512";
                Err(Exception::throw_type(ctx, &format!("Invalid digest: {other}. {known}")))
            }
        }
    }
}

#[derive(Clone, PartialEq)]
struct Derivation {
    password: Vec<u8>,
    salt: Vec<u8>,
    iterations: NonZeroU32,
    length: usize,
    hash: Hash,
}

impl<'js> FromJs<'js> for Derivation {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let fields = Object::from_js(ctx, value)?;
        Ok(Derivation {
            password: fields.get::<_, Bytes>("password")?.0,
            salt: fields.get::<_, Bytes>("salt")?.0,
            iterations: NonZeroU32::new(fields.get("iterations")?).unwrap_or(NonZeroU32::MIN),
            length: fields.get("length")?,
            hash: fields.get("digest")?,
        })
    }
}

impl Derivation {
    fn cost(&self) -> Duration {
        let blocks = self.length.div_ceil(self.hash.1.output_len()) as u64;
        Duration::from_millis(blocks * u64::from(self.iterations.get()) / ROUNDS_PER_MILLISECOND)
    }

    /// On the real clock the work is the point, so it is always done.
    fn key(self, pace: Pace) -> Vec<u8> {
        if pace == Pace::Real {
            return self.derive();
        }
        let mut known = KNOWN_KEYS.lock().unwrap();
        if let Some((_, key)) = known.iter().find(|(derivation, _)| *derivation == self) {
            return key.clone();
        }
        let key = self.derive();
        known.truncate(MOST_KNOWN_KEYS - 1);
        known.push_front((self, key.clone()));
        key
    }

    fn derive(&self) -> Vec<u8> {
        let mut key = vec![0; self.length];
        pbkdf2::derive(self.hash.0, self.iterations, &self.salt, &self.password, &mut key);
        key
    }
}
