//! Has the allocator give large blocks back to the system, so that the budget bounds the process.

/// By itself glibc raises these thresholds to 32 and 64 MiB, and then every thread keeps the blocks
/// that large records have freed. Ordinary batches stay below them, and reuse their memory.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub fn configure() {
    // SAFETY: the calls take plain numbers, and are made before any other thread starts.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn configure() {}
