//! A table below a prefix of a bucket.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Once};

use deltalake::logstore::{
    LogStore, LogStoreFactory, ObjectStoreFactory, ObjectStoreRef, StorageConfig, default_logstore,
    logstore_factories, object_store_factories,
};
use deltalake::{DeltaResult, DeltaTableError};
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutPayload};
use tablegate_cloud::{ObjectUrl, Settings, check_conditional_writes};
use tablegate_connector_api::Runtime;
use tablegate_core::{Error, Result};
use url::Url;

use super::{Access, Place, plain, runtime};

/// An empty object that stands for the log's folder until there is a commit. Delta passes it over.
pub(super) const MARKER: &str = "_tablegate";
/// The library's writer finds its store by a URL's scheme, in a table that the whole process shares.
/// This scheme leaves `s3` and the others to the program that embeds us.
const SCHEME: &str = "tablegate";
const DOWNLOAD_BYTES: u64 = 16 << 20;

pub(super) struct Prefix {
    runtime: Runtime,
    bucket: ObjectStoreRef,
    /// The bucket with the table as its root.
    table: ObjectStoreRef,
    url: Url,
}

impl Prefix {
    pub(super) fn connect(place: ObjectUrl<'_>) -> Result<Self> {
        place.check()?;
        // The library reads these as a URL's own syntax, and would look in another place.
        if place.key.contains(['%', '?', '#']) {
            return Err(Error::project(
                "in a bucket, a Delta table's path cannot hold `%`, `?` or `#`",
            ));
        }
        let bucket = connect(place).map_err(plain)?;
        let key = Key::parse(place.key).map_err(plain)?;
        let url = Url::parse(&format!("{}/{key}", place.root())).map_err(plain)?;
        let table = Arc::new(PrefixStore::new(bucket.clone(), key));
        Ok(Self { runtime: runtime()?, bucket, table, url })
    }

    fn call<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        self.runtime.block_on(request).map_err(|error| plain(tablegate_cloud::plain(error)))
    }
}

fn connect(place: ObjectUrl<'_>) -> std::io::Result<ObjectStoreRef> {
    Ok(Settings::of(place.service)?.connect(place.bucket)?)
}

impl Place for Prefix {
    fn names(&self) -> Result<Vec<String>> {
        let found = self.call(self.table.list_with_delimiter(None))?;
        let objects = found.objects.into_iter().map(|object| object.location);
        Ok(objects
            .chain(found.common_prefixes)
            .filter_map(|it| it.filename().map(String::from))
            .collect())
    }

    fn prepare(&self) -> Result<()> {
        let marker = Key::from(MARKER);
        self.call(self.table.put(&marker, PutPayload::new()))?;
        self.runtime.block_on(check_conditional_writes(&*self.table, &marker)).map_err(plain)
    }

    fn access(&self) -> Result<Access> {
        static REGISTER: Once = Once::new();
        let scheme = Url::parse(&format!("{SCHEME}://")).map_err(plain)?;
        REGISTER.call_once(|| {
            object_store_factories().insert(scheme.clone(), Arc::new(Factory));
            logstore_factories().insert(scheme, Arc::new(Factory));
        });
        let (service, bucket) = (self.url.scheme(), self.url.host_str().unwrap_or_default());
        let for_writer = format!("{SCHEME}://{service}.{bucket}{}", self.url.path());
        let log = default_logstore(
            self.table.clone(),
            self.bucket.clone(),
            &self.url,
            &StorageConfig::default(),
        );
        Ok(Access { files: log.clone(), log, for_writer: Url::parse(&for_writer).map_err(plain)? })
    }

    /// Every column is read, so the whole file is fetched, into a temporary one.
    fn open(&self, url: &Url) -> Result<File> {
        if (url.scheme(), url.host()) != (self.url.scheme(), self.url.host()) {
            return Err(Error::input("it has a data file in another bucket"));
        }
        let key = Key::from_url_path(url.path()).map_err(plain)?;
        let fetch = || {
            let found = self.call(self.bucket.head(&key))?;
            let mut file = tempfile::tempfile().map_err(plain)?;
            for start in (0..found.size).step_by(DOWNLOAD_BYTES as usize) {
                let range = Some((start..found.size.min(start + DOWNLOAD_BYTES)).into());
                let options =
                    GetOptions { range, if_match: found.e_tag.clone(), ..GetOptions::default() };
                let bytes =
                    self.call(async { self.bucket.get_opts(&key, options).await?.bytes().await })?;
                file.write_all(&bytes).map_err(plain)?;
            }
            Ok(file)
        };
        fetch()
            .map_err(|error: Error| error.context("a data file cannot be opened").with_detail(&key))
    }

    fn sync(&self, _: &[String]) -> Result<()> {
        Ok(())
    }

    fn remove(&self, files: &[String]) -> Result<()> {
        files
            .iter()
            .try_for_each(|file| self.call(self.table.delete(&Key::parse(file).map_err(plain)?)))
    }
}

/// Serves URLs such as `tablegate://s3.bucket/key`.
struct Factory;

impl ObjectStoreFactory for Factory {
    fn parse_url_opts(&self, url: &Url, _: &StorageConfig) -> DeltaResult<(ObjectStoreRef, Key)> {
        let root = url.host_str().unwrap_or_default().replacen('.', "://", 1);
        let place = ObjectUrl::parse(root.as_ref());
        let place = place.ok_or_else(|| DeltaTableError::InvalidTableLocation(url.to_string()))?;
        Ok((connect(place)?, Key::from_url_path(url.path())?))
    }
}

impl LogStoreFactory for Factory {
    fn with_options(
        &self,
        _: ObjectStoreRef,
        bucket: ObjectStoreRef,
        url: &Url,
        options: &StorageConfig,
    ) -> DeltaResult<Arc<dyn LogStore>> {
        // The store that the library offers for the table leaves the escapes of the URL in its keys.
        let table = Arc::new(PrefixStore::new(bucket.clone(), Key::from_url_path(url.path())?));
        Ok(default_logstore(table, bucket, url, options))
    }
}
