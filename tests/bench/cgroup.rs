//! Holds a process to a Lambda function's memory, and to the share of a core that comes with it. Needs root.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// Lambda gives a whole core at this much memory.
const MB_PER_CORE: u64 = 1769;
const PERIOD_MICROS: u64 = 20_000;
const ROOT: &str = "/sys/fs/cgroup";

/// The control groups of one process. They can be removed once it has ended.
pub struct Confinement(Vec<PathBuf>);

impl Confinement {
    pub fn of(pid: u32, memory_mb: u64) -> Result<Self> {
        let (quota, bytes) = (PERIOD_MICROS * memory_mb / MB_PER_CORE, (memory_mb << 20).to_string());
        let mut groups = Self(Vec::new());
        if Path::new(ROOT).join("cgroup.controllers").exists() {
            groups.join(ROOT.into(), pid, [("cpu.max", format!("{quota} {PERIOD_MICROS}")), ("memory.max", bytes)])?;
        } else {
            let cpu = [("cpu.cfs_period_us", PERIOD_MICROS.to_string()), ("cpu.cfs_quota_us", quota.to_string())];
            groups.join(own_group("cpu")?, pid, cpu)?;
            groups.join(
                own_group("memory")?,
                pid,
                [("memory.limit_in_bytes", bytes), ("memory.swappiness", "0".into())],
            )?;
        }
        Ok(groups)
    }

    fn join(&mut self, parent: PathBuf, pid: u32, limits: [(&str, String); 2]) -> Result<()> {
        let group = parent.join(format!("hookledger-{pid}"));
        std::fs::create_dir(&group).with_context(|| format!("cannot create {}; run this as root", group.display()))?;
        self.0.push(group.clone());
        for (file, value) in limits.into_iter().chain([("cgroup.procs", pid.to_string())]) {
            std::fs::write(group.join(file), value).with_context(|| format!("cannot set {file}"))?;
        }
        Ok(())
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        for group in &self.0 {
            let _still_in_use = std::fs::remove_dir(group);
        }
    }
}

/// In the first version of control groups, each controller has a tree of its own.
fn own_group(controller: &str) -> Result<PathBuf> {
    let groups = std::fs::read_to_string("/proc/self/cgroup")?;
    let own = groups.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then(|| format!("{ROOT}/{controllers}{path}"))
    });
    own.map(PathBuf::from).with_context(|| format!("this kernel has no {controller} controller"))
}
