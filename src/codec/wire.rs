//! The integers and slices that Avro and Protobuf are made of.

use super::error::{CodecError, Result};

/// What is left to read.
pub struct ByteReader<'a>(pub &'a [u8]);

impl<'a> ByteReader<'a> {
    #[inline]
    pub fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let split = usize::try_from(count).ok().and_then(|count| self.0.split_at_checked(count));
        let (taken, rest) = split.ok_or_else(ends_early)?;
        self.0 = rest;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk().ok_or_else(ends_early)?;
        self.0 = rest;
        Ok(*taken)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64> {
        // Nearly all have one byte or two.
        let (number, rest) = match self.0 {
            [only @ ..0x80, rest @ ..] => (u64::from(*only), rest),
            [low, high @ ..0x80, rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(*high) << 7, rest)
            }
            long => Self(long).long_varint()?,
        };
        self.0 = rest;
        Ok(number)
    }

    /// Gives what is left too. It takes a copy, so that the caller's reader can stay in registers.
    fn long_varint(mut self) -> Result<(u64, &'a [u8])> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            if shift == 63 && byte > 1 {
                break;
            }
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((number, self.0));
            }
        }
        Err(CodecError::invalid("a number has over 64 bits"))
    }

    #[inline]
    pub fn zigzag(&mut self) -> Result<i64> {
        self.varint().map(unzigzag)
    }

    /// What has been read since `earlier` was left.
    pub fn since(&self, earlier: &'a [u8]) -> &'a [u8] {
        &earlier[..earlier.len() - self.0.len()]
    }
}

fn ends_early() -> CodecError {
    CodecError::invalid("the bytes end too early")
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| CodecError::invalid("a string is not UTF-8"))
}

#[inline]
pub fn is_utf8(bytes: &[u8]) -> bool {
    // The first test is much quicker for a short string.
    bytes.is_ascii() || str::from_utf8(bytes).is_ok()
}

pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn put_zigzag(out: &mut Vec<u8>, number: i64) {
    put_varint(out, ((number << 1) ^ (number >> 63)) as u64);
}
