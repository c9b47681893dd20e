//! The promise of `docs/durability.md`, on a simulated disk.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::ErrorKind as Io;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};
use tablegate_core::{ErrorKind, Report, Result, grouped};
use tablegate_store::Store;
use tablegate_store::internal::storage::Storage;

use crate::disk::{Disk, Image, Point, is_read};
use crate::{append, begin, commit, numbers, put, stamp, vacuum};

const DOCS: &str = include_str!("../../../../docs/durability.md");

/// Every table's rows, and the stream's position.
type Content = (BTreeMap<String, Vec<i64>>, Option<Value>);
type Work = fn(&Store) -> Result<()>;

fn run(store: &Store) -> Result<()> {
    commit(store, &[("a", 8), ("b", 9)]).map(drop)
}

/// Appends the message after the committed position, unless that is `last`.
fn batch(store: &Store, last: i64) -> Result<()> {
    let transaction = begin(store)?;
    let position = transaction.base().metadata().get("position").and_then(Value::as_i64);
    if position == Some(last) {
        return Ok(());
    }
    let next = position.unwrap_or(0) + 1;
    append(&transaction, "events", &numbers(&[next]))?;
    transaction.set_metadata("position", json!(next));
    transaction.commit().map(drop)
}

fn tidy(store: &Store) -> Result<()> {
    vacuum(store).map(drop)
}

/// The disk that `work` leaves if its process is killed just after it has made `links` records.
fn killed(image: &Image, links: usize, work: Work) -> Image {
    let (disk, mut dead) = (Disk::of(image), false);
    disk.fail(move |point| {
        dead |= point == Point { call: "link", nth: links - 1, after: true };
        dead.then_some(Io::Other)
    });
    work(&disk.store()).unwrap_err();
    disk.image()
}

struct Scenario {
    name: &'static str,
    start: Image,
    work: Work,
    /// What a reader may see, ending with what it must once the work is acknowledged.
    whole: Vec<Content>,
    /// The rows of each file's content, to save decoding it again.
    decoded: RefCell<HashMap<Vec<u8>, Vec<i64>>>,
}

fn scenarios() -> [Scenario; 7] {
    let disk = Disk::default();
    let store = disk.store();
    commit(&store, &[("a", 1), ("b", 2)]).unwrap();
    (0..2).for_each(|_| batch(&store, 2).unwrap());
    let sound = disk.image().flushed();
    let dead = begin(&store).unwrap();
    put(&dead, "a", &[numbers(&[5])]).unwrap();
    let littered = disk.image().flushed();
    let other_run: Work = |store| commit(store, &[("a", 3), ("b", 4)]).map(drop);
    [
        Scenario::new("the first run", Image::default(), run),
        Scenario::new("a run after a killed one", killed(&sound, 1, other_run), run),
        Scenario::new("a stream batch", sound.clone(), |store| batch(store, 3)),
        Scenario::new("a vacuum", littered, tidy),
        Scenario::new("a vacuum after a killed one", killed(&sound, 2, tidy), tidy),
        Scenario::new("a restore", sound, |store| match store.latest()?.table("events") {
            Some(_) => store.restore(stamp(0), 1)?.commit().map(drop),
            None => Ok(()),
        }),
        Scenario::new("the change from format 1", of_format_1(), |store| batch(store, 2)),
    ]
}

/// A store as format 1 had it, in which every record is a checkpoint and the hint has no checksum.
fn of_format_1() -> Image {
    let disk = Disk::default();
    let store = disk.store();
    commit(&store, &[("a", 1), ("b", 2)]).unwrap();
    batch(&store, 1).unwrap();
    for version in 1..=2 {
        let path = store.root().join(format!("log/{version:020}.json"));
        let text = String::from_utf8(disk.read(&path).unwrap()).unwrap();
        let body = text
            .rsplit_once(",\"crc32\"")
            .unwrap()
            .0
            .replace("\"format_version\":2", "\"format_version\":1");
        let mut crc = flate2::Crc::new();
        crc.update(body.as_bytes());
        disk.overwrite(
            &path,
            &path,
            format!("{body},\"crc32\":\"{:08x}\"}}\n", crc.sum()).as_bytes(),
        )
        .unwrap();
    }
    let hint = store.root().join("log/latest");
    disk.overwrite(&hint, &hint, format!("{:020}\n", 2).as_bytes()).unwrap();
    disk.image().flushed()
}

impl Scenario {
    fn new(name: &'static str, start: Image, work: Work) -> Self {
        let mut new = Self { name, start, work, whole: Vec::new(), decoded: RefCell::default() };
        let done = Disk::of(&new.start);
        work(&done.store()).unwrap();
        let disks = [Disk::of(&new.start.outcomes()[1]), Disk::of(&new.start), done];
        new.whole = disks.iter().map(|disk| new.content(disk).unwrap()).collect();
        new
    }

    fn perform(&self, disk: &Disk) -> Result<()> {
        let store = disk.store();
        (self.work)(&store)?;
        let version = Disk::of(&disk.image()).store().latest()?.version();
        disk.acknowledge(version, 0);
        if self.start == Image::default() {
            store.record_run(&Report::default())?;
            disk.acknowledge(version, 1);
        }
        Ok(())
    }

    /// Does the work again, as a scheduler would, and then a vacuum.
    fn recover(&self, disk: &Disk) {
        let store = disk.store();
        (self.work)(&store).unwrap();
        tidy(&store).unwrap();
        let image = disk.image();
        let latest = Disk::of(&image).store().latest().unwrap();
        disk.acknowledge(latest.version(), image.acknowledged.1);
        let files: usize = latest.tables().map(|(_, table)| table.files().len()).sum();
        let left = (image.count("data"), image.has_litter());
        assert_eq!(left, (files, false), "{}: {image:?}", self.name);
    }

    fn content(&self, disk: &Disk) -> Result<Content> {
        let store = disk.store();
        let latest = store.latest()?;
        let rows = |path: std::path::PathBuf| {
            let mut decoded = self.decoded.borrow_mut();
            let rows = decoded.entry(disk.read(&path).unwrap()).or_insert_with_key(|bytes| {
                let file = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes.clone()));
                let batch = file.unwrap().build().unwrap().next().unwrap().unwrap();
                batch.column(0).as_primitive::<Int64Type>().values().to_vec()
            });
            rows.clone()
        };
        let tables = latest.tables().map(|(name, table)| {
            (name.to_owned(), store.paths(table).into_iter().flat_map(rows).collect())
        });
        Ok((tables.collect(), latest.metadata().get("position").cloned()))
    }

    /// How the store on this image breaks the promise.
    fn check(&self, image: &Image) -> Result<(), String> {
        let disk = Disk::of(image);
        let (store, (version, runs)) = (disk.store(), image.acknowledged);
        let problems = store.verify().map_err(|error| error.to_string())?.problems;
        if !problems.is_empty() {
            return Err(format!("{problems:?}"));
        }
        let content = self.content(&disk).map_err(|error| error.to_string())?;
        let allowed = if version > 0 { &self.whole[2..] } else { &self.whole };
        if !allowed.contains(&content) {
            return Err(format!("a reader sees {content:?}"));
        }
        if store.latest().unwrap().version() < version || image.count("runs") < runs {
            return Err("something acknowledged is lost".into());
        }
        Ok(())
    }
}

/// All that a crash at any point of `work` can leave, and the number of points.
fn crashes(disk: &Disk, work: impl FnOnce(&Disk)) -> (BTreeSet<Image>, usize) {
    disk.state().films = true;
    work(disk);
    let state = disk.state();
    (state.film.iter().flat_map(Image::outcomes).collect(), state.points.len())
}

/// The points of a scenario's work when nothing fails.
fn points(scenario: &Scenario) -> Vec<Point> {
    let disk = Disk::of(&scenario.start);
    scenario.perform(&disk).unwrap();
    disk.state().points.clone()
}

/// Checks every crash, and every second crash while recovering from one in `step` of them. Gives
/// the number of points of each.
fn crash_everywhere(step: usize) -> (usize, usize) {
    let (mut first, mut second) = (0, 0);
    for scenario in scenarios() {
        let mut seen = BTreeSet::new();
        let mut check = |image: &Image| {
            if seen.insert((image.visible(), image.acknowledged)) {
                assert_eq!(scenario.check(image), Ok(()), "{}: {image:?}", scenario.name);
            }
        };
        let (images, points) =
            crashes(&Disk::of(&scenario.start), |disk| scenario.perform(disk).unwrap());
        first += points;
        images.iter().for_each(&mut check);
        for image in images.iter().step_by(step) {
            let (images, points) = crashes(&Disk::of(image), |disk| scenario.recover(disk));
            second += points;
            images.iter().for_each(&mut check);
        }
    }
    (first, second)
}

#[test]
fn a_crash_at_any_point_leaves_one_whole_version() {
    let claim = format!("{} crash points", grouped(crash_everywhere(20).0 as u64));
    assert!(DOCS.contains(&claim), "{claim}");
}

#[test]
#[ignore = "takes most of a minute"]
fn so_does_a_second_crash_at_any_point_of_any_recovery() {
    // Files are synced on other threads, so the states to recover from vary a little.
    let (_, points) = crash_everywhere(1);
    assert!(points > 75_000 && DOCS.contains("over 75,000"), "{points}");
}

#[test]
fn leaving_out_any_one_sync_breaks_the_promise() {
    let mut syncs = 0;
    for scenario in scenarios() {
        for sync in points(&scenario).iter().filter(|it| it.call.starts_with("sync") && !it.after) {
            let disk = Disk::of(&scenario.start);
            disk.state().skipped = Some(*sync);
            let (images, _) = crashes(&disk, |disk| scenario.perform(disk).unwrap());
            let is_caught = images.iter().any(|image| scenario.check(image).is_err());
            assert!(is_caught, "{}: {sync:?} is not needed", scenario.name);
            syncs += 1;
        }
    }
    let claim = format!("{syncs} syncs");
    assert!(DOCS.contains(&claim), "{claim}");
}

#[test]
fn a_call_that_fails_or_a_disk_that_fills_at_any_point_gives_an_error_that_is_true() {
    for scenario in scenarios() {
        let points = points(&scenario);
        let cases = points.iter().map(|at| (*at, false));
        let fills = points.iter().filter(|at| !is_read(at.call)).map(|at| (*at, true));
        for (at, stays_full) in cases.chain(fills) {
            let (disk, mut is_full) = (Disk::of(&scenario.start), false);
            disk.fail(move |point| {
                is_full |= stays_full && point == at;
                let takes_room = !is_read(point.call) && point.call != "remove";
                (point == at || is_full && takes_room).then_some(Io::StorageFull)
            });
            let (ended, image) = (scenario.perform(&disk), disk.image());
            let case = format!("{} at {at:?}: {ended:?}", scenario.name);
            for image in &image.outcomes()[..3] {
                assert_eq!(scenario.check(image), Ok(()), "{case}");
            }
            let Err(error) = ended else { continue };
            assert_eq!(error.kind(), ErrorKind::Store, "{case}");
            assert!(error.message().contains("no storage space"), "{case}");
            if !error.message().contains("may have been committed") && image.acknowledged.0 == 0 {
                assert_eq!(
                    scenario.content(&Disk::of(&image)).unwrap(),
                    scenario.whole[1],
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn a_read_only_store_can_be_read_and_refuses_writers_by_name() {
    let [_, _, batch, littered, ..] = scenarios();
    let disk = Disk::of(&littered.start);
    disk.fail(|point| (!is_read(point.call)).then_some(Io::ReadOnlyFilesystem));
    let store = disk.store();
    assert_eq!(littered.content(&disk).unwrap(), littered.whole[1]);
    assert_eq!(store.verify().unwrap().problems, []);
    assert_eq!(begin(&store.clone().read_only()).unwrap().base().version(), 3);
    let dry_run = tablegate_store::Vacuum::default().dry_run();
    assert_eq!(store.vacuum(&stamp(0), dry_run).unwrap().removed_files.len(), 1);
    for work in [batch.work, littered.work] {
        let message = work(&store).unwrap_err().to_string();
        assert!(message.contains("/new/store") && message.contains("read-only"), "{message}");
    }
}

#[test]
fn opening_a_store_reads_one_record_for_each_set_bit_of_its_version() {
    let disk = Disk::default();
    let store = disk.store();
    for commits in [8_u64, 11, 1_023, 1_024, 1_500] {
        while begin(&store).unwrap().commit().unwrap().version() < commits {
            disk.sync_folder(&store.root().join("leases")).unwrap();
        }
        disk.state().points.clear();
        assert_eq!(disk.store().latest().unwrap().version(), commits);
        let calls =
            |name| disk.state().points.iter().filter(|it| it.call == name && it.after).count();
        assert_eq!((calls("list"), calls("open")), (0, 1 + commits.count_ones() as usize));
    }
}
