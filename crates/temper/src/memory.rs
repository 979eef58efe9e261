//! How much memory this process may still take.

use std::fs::read_to_string;

/// The bytes that are left under the least of Linux's limits: the machine's, the container's and `ulimit -v`.
/// Other systems swap, and give none.
pub(crate) fn available_memory() -> Option<u64> {
    let field = |file: &str, name: &str| -> Option<u64> {
        let text = read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
    };
    let kibibytes = |file: &str, name: &str| field(file, name).map(|amount| 1024 * amount);
    let left =
        |limit: Option<u64>, used: &str| Some(limit?.saturating_sub(kibibytes("/proc/self/status", used)?));
    let limits = [
        kibibytes("/proc/meminfo", "MemAvailable:")
            .map(|free| free + kibibytes("/proc/meminfo", "SwapFree:").unwrap_or(0)),
        left(field("/proc/self/limits", "Max address space"), "VmSize:"),
        left(field("/proc/self/limits", "Max data size"), "VmData:"),
        left(field("/sys/fs/cgroup/memory.max", ""), "VmRSS:"),
        left(field("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""), "VmRSS:"),
    ];
    limits.into_iter().flatten().min()
}
