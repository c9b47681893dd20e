//! A bucket in the place of a disk. What the server has acknowledged is durable, and it has no
//! folders and no locks.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::list::PaginatedListOptions;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};
use percent_encoding::percent_decode_str;
use tablegate_cloud::{EncodedKeys, ObjectUrl, check_conditional_writes, create};

use super::client::Client;
use super::upload::Upload;
use super::{Bucket, Object, ObjectReader};
use crate::storage::{Entry, Guard, Holder, NewFile, Storage, if_found};

/// How often a lease is written again, and how old one is when its holder counts as silent.
const HEARTBEAT: Duration = Duration::from_secs(30);
const SILENCE: Duration = Duration::from_secs(10 * 60);

fn written_key(url: &Path) -> &str {
    ObjectUrl::parse(url).map_or("", |url| url.key)
}

fn key(url: &Path) -> io::Result<Key> {
    Key::parse(written_key(url)).map_err(|_| {
        io::Error::other(
            "a key with `//`, a control character or a part `.` or `..` is not supported",
        )
    })
}

impl Client {
    fn put(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let (key, bytes) = (key(path)?, PutPayload::from(bytes.to_vec()));
        self.call(|store| async move { store.put(&key, bytes).await.map(drop) })
    }

    fn described(&self, key: &str, found: &ObjectMeta) -> Object {
        Object {
            path: format!("{}/{key}", self.root).into(),
            bytes: found.size,
            modified: found.last_modified.into(),
            e_tag: found.e_tag.clone(),
        }
    }

    /// Tries, once, to create an object that exists.
    fn probe(&self, existing: &Path) -> io::Result<()> {
        if self.is_probed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let key = key(existing)?;
        self.call(|store| async move { Ok(check_conditional_writes(&*store, &key).await) })??;
        self.is_probed.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl Bucket for Client {
    fn object(&self, path: &Path) -> io::Result<Object> {
        let key = key(path)?;
        let found = self.call(|store| async move { store.head(&key).await })?;
        Ok(self.described(found.location.as_ref(), &found))
    }

    fn objects_starting(&self, prefix: &str) -> io::Result<Vec<Object>> {
        let prefix = written_key(prefix.as_ref()).trim_start_matches('/');
        let (mut objects, mut page_token) = (Vec::new(), None);
        loop {
            let mut options = PaginatedListOptions { page_token, ..Default::default() };
            options.extensions.insert(EncodedKeys);
            let prefix = (!prefix.is_empty()).then(|| prefix.to_owned());
            let page = self.call(|store| async move {
                store.list_paginated(prefix.as_deref(), options).await
            })?;
            objects.extend(page.result.objects.iter().map(|found| {
                let key = percent_decode_str(found.location.as_ref()).decode_utf8_lossy();
                self.described(&key, found)
            }));
            page_token = page.page_token.filter(|token| !token.is_empty());
            if page_token.is_none() {
                return Ok(objects);
            }
        }
    }

    fn range(&self, object: &Object, range: Range<u64>) -> io::Result<Bytes> {
        let (key, if_match) = (key(&object.path)?, object.e_tag.clone());
        let options =
            GetOptions { if_match, range: Some(range.clone().into()), ..GetOptions::default() };
        let bytes =
            self.call(|store| async move { store.get_opts(&key, options).await?.bytes().await })?;
        match bytes.len() as u64 == range.end - range.start {
            true => Ok(bytes),
            false => Err(ErrorKind::UnexpectedEof.into()),
        }
    }
}

impl Storage for Client {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(ObjectReader::new(Arc::new(self.clone()), self.object(path)?)))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let key = key(path)?;
        self.call(|store| async move { Ok(store.get(&key).await?.bytes().await?.into()) })
    }

    fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(if_found(self.object(path))?.is_some())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let key = key(folder)?;
        let found =
            self.call(|store| async move { store.list_with_delimiter(Some(&key)).await })?;
        let entries = found.objects.into_iter().filter_map(|found| {
            let name = found.location.filename()?.to_owned();
            Some(Entry { name, bytes: found.size, modified: found.last_modified })
        });
        Ok(entries.collect())
    }

    fn create_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(Upload::new(self.clone(), key(path)?)))
    }

    fn link(&self, _: &Path, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn publish(&self, _: &Path, path: &Path, bytes: &[u8], _: bool) -> io::Result<()> {
        let (key, bytes) = (key(path)?, PutPayload::from(bytes.to_vec()));
        self.call(|store| async move { Ok(create(&*store, &key, bytes).await) })?
    }

    fn overwrite(&self, _: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.put(path, bytes)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.remove_all(&[path.into()])
    }

    fn remove_all(&self, paths: &[PathBuf]) -> io::Result<()> {
        let keys = paths.iter().map(|path| key(path)).collect::<io::Result<Vec<_>>>()?;
        let keys = stream::iter(keys).map(Ok).boxed();
        // Only S3 takes the removal of a missing object for a success.
        let is_news = |removed: &Result<_, _>| {
            future::ready(!matches!(removed, Err(object_store::Error::NotFound { .. })))
        };
        self.call(|store| store.delete_stream(keys).filter(is_news).try_collect::<Vec<_>>())
            .map(drop)
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn hold(&self, lease: &Path) -> io::Result<Guard> {
        self.put(lease, &[])?;
        self.probe(lease)?;
        let key = key(lease)?;
        let heartbeat = self.spawn(|store| async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                // After too many failures a vacuum revokes the lease, which the commit finds out.
                let _ = store.put(&key, PutPayload::new()).await;
            }
        });
        Ok(Box::new(Heartbeat(heartbeat.abort_handle())))
    }

    fn holder(&self, _: &Path, age: Duration) -> io::Result<Holder> {
        Ok(if age < SILENCE { Holder::Alive } else { Holder::Silent })
    }

    fn is_remote(&self) -> bool {
        true
    }
}

struct Heartbeat(tokio::task::AbortHandle);

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.0.abort();
    }
}
