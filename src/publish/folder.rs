//! Replacing an output folder in one step, so that a reader sees the old output or the new and never half.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use walkdir::WalkDir;

use super::manifest::{self, Manifest};

/// What a folder that is meant for outputs may hold before its first one.
const PLACEHOLDERS: [&str; 4] = ["README.md", ".gitkeep", ".gitignore", ".DS_Store"];

/// A new output, written beside the old one. Dropping it removes whichever of the two is not in place.
pub struct Staging {
    output: PathBuf,
    pub dir: PathBuf,
    pub previous: Option<Manifest>,
    _lock: File,
}

impl Staging {
    pub fn begin(output: &Path) -> Result<Self> {
        fs_err::create_dir_all(output)?;
        let output = fs_err::canonicalize(output)?;
        let lock = fs_err::File::open(&output)?.into_file();
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("{}: another build is writing to this folder", output.display()),
            locked => locked?,
        }
        let previous = previous_manifest(&output)?;
        let name = output.file_name().context("the output cannot be the root folder")?;
        let dir = output.with_file_name(format!(".{}.staging", name.display()));
        // Left by a build that was killed.
        if dir.exists() {
            fs_err::remove_dir_all(&dir)?;
        }
        fs_err::create_dir(&dir)?;
        Ok(Self { output, dir, previous, _lock: lock })
    }

    pub fn commit(self) -> Result<()> {
        self.carry_over_other_files()?;
        fs_err::set_permissions(&self.dir, fs_err::metadata(&self.output)?.permissions())?;
        renameat_with(CWD, &self.dir, CWD, &self.output, RenameFlags::EXCHANGE).with_context(|| {
            format!(
                "{}: cannot be swapped for the new output; is it a mount point or a network drive?",
                self.output.display()
            )
        })
    }

    /// Whatever the last build did not write is someone else's, and stays.
    fn carry_over_other_files(&self) -> Result<()> {
        let is_ours = |path: &Path| {
            let listed = |previous: &Manifest| path.to_str().is_some_and(|path| previous.files.contains_key(path));
            path == manifest::FILE_NAME || self.previous.as_ref().is_some_and(listed)
        };
        for entry in WalkDir::new(&self.output).min_depth(1) {
            let entry = entry?;
            let relative = entry.path().strip_prefix(&self.output)?;
            let new_place = self.dir.join(relative);
            if entry.file_type().is_dir() {
                if fs_err::read_dir(entry.path())?.next().is_none() {
                    fs_err::create_dir_all(new_place)?;
                }
            } else if !is_ours(relative) {
                ensure!(!new_place.exists(), "{}: not written by vramdex, and in the way", entry.path().display());
                new_place.parent().map(fs_err::create_dir_all).transpose()?;
                fs_err::hard_link(entry.path(), new_place)?;
            }
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The next build removes what cannot be removed now.
        let _ = fs_err::remove_dir_all(&self.dir);
    }
}

fn previous_manifest(output: &Path) -> Result<Option<Manifest>> {
    if output.join(manifest::FILE_NAME).exists() {
        return Manifest::read(output).map(Some);
    }
    for entry in fs_err::read_dir(output)? {
        let name = entry?.file_name();
        ensure!(
            PLACEHOLDERS.iter().any(|placeholder| name == *placeholder),
            "{}: holds `{}` and no vramdex output; name an empty or new folder",
            output.display(),
            name.display()
        );
    }
    Ok(None)
}
