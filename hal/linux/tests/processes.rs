//! Jobs of real processes. Each test starts itself again, once for each rank.

mod common;

use std::process::{Command, Output, Stdio};
use std::{env, fs, thread};

use common::{Port, allocate, replace};
use kernel_rma_hal::conformance::checks;
use kernel_rma_hal::{Device, Environment, Key, Options, Queue, Rank};
use kernel_rma_linux::{Job, Process, Settings};

const CHILD: &str = "KERNEL_RMA_TEST_CHILD";

fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

fn this_test() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(CHILD, "1");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

/// In the test, runs the ranks and gives their job. In a rank, runs `program`.
fn launch(shape: &str, settings: Settings, program: fn(&mut Process)) -> Option<Job> {
    if is_child() {
        program(&mut Process::start().unwrap());
        return None;
    }
    let topology = shape.parse().unwrap();
    let job = Job::new(topology, settings).unwrap();
    let start = |rank| {
        let mut command = this_test();
        job.prepare(Rank(rank), &mut command);
        command.spawn().unwrap()
    };
    let children: Vec<_> = (0..topology.nodes()).map(start).collect();
    let outputs: Vec<_> = children.into_iter().map(|c| c.wait_with_output().unwrap()).collect();
    let texts: Vec<_> = outputs.iter().map(text).collect();
    assert!(texts.iter().all(|text| text.contains("1 passed")), "{}", texts.concat());
    Some(job)
}

fn status(field: &str) -> String {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().into()
}

#[test]
fn processes_conform() {
    launch("2x2m", Settings::new(), |node| {
        for check in checks() {
            check.run(node).unwrap_or_else(|failure| panic!("{}: {failure}", check.name()));
        }
        assert_eq!(node.open(Options::new()).unwrap().topology().to_string(), "2x2m");
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn offsets_past_4_gib_work_and_untouched_memory_costs_nothing() {
    launch("2", Settings::new(), |node| {
        let (key, len, me) = (Key::new(0, 0, 1), 5 << 30, node.rank().0);
        let memory = allocate(node, len);
        let mut port = Port::open(node, Options::new());
        port.register(key, memory);
        port.meet();
        let places = [0, (2 << 30) + 1, (4 << 30) + 2, len - 1];
        for (value, place) in (10 * me as u8 + 1..).zip(places) {
            let old = port.queue.direct(Rank(1 - me), key, |m| replace(m.memory, place, value));
            assert_eq!(old, Ok(Some(0)));
        }
        port.meet();
        let first = 10 * (1 - me as u8);
        assert_eq!(places.map(|place| replace(memory, place, 0)), [1, 2, 3, 4].map(|n| first + n));
        let resident: usize = status("RssShmem:").trim_end_matches(" kB").parse().unwrap();
        assert!(resident < 64 << 10, "{resident} KiB");
    });
}

#[test]
fn the_pages_of_dropped_buffers_go_back_to_the_system() {
    launch("1", Settings::new(), |node| {
        let resident =
            || status("RssShmem:").trim_end_matches(" kB").parse::<usize>().unwrap() >> 10;
        for (count, len) in [(1, 96 << 20), (96, 1 << 20)] {
            let buffers: Vec<_> =
                (0..count).map(|_| node.arena().buffer::<u8>(len).unwrap()).collect();
            assert!(resident() >= 90);
            drop(buffers);
            assert!(resident() <= 36, "{} MiB", resident());
        }
    });
}

/// The limits hold for the launcher too, so a shell sets them and starts this test again.
#[test]
#[cfg(target_pointer_width = "64")]
fn ranks_map_one_another_on_demand_under_resource_limits() {
    if !is_child() && env::var_os("LIMITED").is_none() {
        let test = this_test();
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", "ulimit -v 4000000; ulimit -f 100000; exec \"$@\"", "sh"])
            .env("LIMITED", "1");
        let text = text(&shell.arg(test.get_program()).args(test.get_args()).output().unwrap());
        return assert!(text.contains("1 passed"), "{text}");
    }
    launch("2", Settings::new(), |node| {
        assert!(node.view().is_on_demand());
        for check in checks() {
            check.run(node).unwrap_or_else(|failure| panic!("{}: {failure}", check.name()));
        }
        // It is longer than a file may be.
        let (key, len, me) = (Key::new(0, 0, 1), 300 << 20, node.rank().0);
        let memory = allocate(node, len);
        let mut port = Port::open(node, Options::new());
        port.register(key, memory);
        port.meet();
        let old = port.queue.direct(Rank(1 - me), key, |m| replace(m.memory, len - 1, 7));
        assert_eq!(old, Ok(Some(0)));
        port.meet();
        assert_eq!(replace(memory, len - 1, 0), 7);
    });
}

#[test]
fn the_launcher_counts_the_packets_and_bytes_of_every_job() {
    let job = launch("2", Settings::new(), |node| {
        for _ in 0..2 {
            let mut port = Port::open(node, Options::new());
            (0..100).for_each(|len| port.send(1 - node.rank().0, 0, &vec![0; len]));
            (0..100).for_each(|len| assert_eq!(port.receive().2.len(), len));
            while !port.device.stop() {}
        }
    });
    if let Some(statistics) = job.as_ref().map(Job::statistics) {
        assert_eq!((statistics.packets, statistics.bytes), (4 * 100, 4 * (99 * 100 / 2)));
    }
}

#[test]
fn a_pinned_rank_has_one_core_and_its_tasks_have_them_all() {
    let all = || status("Cpus_allowed_list:");
    if is_child() {
        let before = all();
        let mut node = Process::start().unwrap();
        assert!(all().parse::<u32>().is_ok(), "{}", all());
        node.spawn(Box::leak(Box::new(move || assert_eq!(all(), before)))).unwrap();
        return node.join();
    }
    launch("2", Settings::new().pin(true), |_| {});
}

#[test]
fn a_process_with_no_launcher_runs_alone() {
    let mut node = Process::start().unwrap();
    let mut port = Port::open(&mut node, Options::new());
    assert_eq!(port.device.topology().nodes(), 1);
    port.send(0, 7, b"hello");
    assert_eq!(port.receive(), (0, 7, b"hello".into()));
    assert_eq!(node.argument(0).map(String::from), env::args().nth(1));
}

#[test]
fn a_bad_ticket_names_the_cause() {
    if is_child() {
        return println!("{}", Process::start().unwrap_err());
    }
    let says = |command: &mut Command, cause| {
        let text = text(&command.output().unwrap());
        assert!(text.contains("cannot join the job") && text.contains(cause), "{text}");
    };
    says(this_test().env("KERNEL_RMA_JOB", "3,x"), "of another version");
    says(this_test().env("KERNEL_RMA_JOB", "0,0,0,0,999"), "/proc/0/fd/999");
    let mut command = this_test();
    Job::new("2".parse().unwrap(), Settings::new()).unwrap().prepare(Rank(2), &mut command);
    says(&mut command, "rank 2 does not exist");
}
