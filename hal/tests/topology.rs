//! Shapes, their text form, and routes against a breadth-first search.

use std::collections::VecDeque;

use kernel_rma_hal::{Direction, Rank, Topology, TopologyError};

fn shape(text: &str) -> Topology {
    text.parse().unwrap()
}

#[test]
fn every_spelling_of_a_shape_means_the_same() {
    for text in ["2x2x2", "2X2X2", "2,2,2", " 2 x 2, 2 ", "2×2×2"] {
        assert_eq!(text.parse(), Topology::torus(&[2, 2, 2]), "{text}");
    }
    assert_eq!(shape("3M,4,5m").to_string(), "3mx4x5m");
}

#[test]
fn a_bad_shape_names_its_fault() {
    use TopologyError::*;
    let too_many = [("4096x4096", TooManyNodes), ("99999999999", TooManyNodes)];
    let others = [("0x2", Zero), ("1x1x1x1x1x1x1", Dimensions)];
    let syntax = ["", "2x", "x2", "-2", "+2", "2.0", "m", "2 2"].map(|text| (text, Syntax));
    for (text, error) in too_many.into_iter().chain(others).chain(syntax) {
        assert_eq!(text.parse::<Topology>(), Err(error), "{text}");
    }
}

#[test]
fn a_node_count_becomes_a_compact_torus() {
    for (nodes, text) in [(1, "1"), (5, "5"), (6, "3x2"), (8, "2x2x2"), (4096, "16x16x16")] {
        assert_eq!(Topology::balanced(nodes), Ok(shape(text)));
    }
    assert_eq!(Topology::balanced(0), Err(TopologyError::Zero));
}

fn search(shape: &Topology, from: Rank) -> Vec<u32> {
    let mut hops = vec![u32::MAX; shape.nodes() as usize];
    hops[from.0 as usize] = 0;
    let mut queue = VecDeque::from([from]);
    while let Some(at) = queue.pop_front() {
        let links = (0..6).flat_map(|d| [(d, Direction::Up), (d, Direction::Down)]);
        for next in links.filter_map(|(d, way)| shape.neighbour(at, d, way)) {
            if hops[next.0 as usize] == u32::MAX {
                hops[next.0 as usize] = hops[at.0 as usize] + 1;
                queue.push_back(next);
            }
        }
    }
    hops
}

#[test]
fn routes_are_shortest_paths() {
    for shape in
        ["1", "7", "6m", "4x5m", "3x1x4", "2x3m,2,3", "2x2x2x2x3", "2m,2,1,2,2,3"].map(shape)
    {
        let mut longest = 0;
        for from in (0..shape.nodes()).map(Rank) {
            assert_eq!(shape.rank(&shape.coordinates(from)), Some(from));
            for (to, hops) in (0..).map(Rank).zip(search(&shape, from)) {
                let (mut at, mut walked) = (from, 0);
                while let Some((d, way)) = shape.next_hop(at, to) {
                    (at, walked) = (shape.neighbour(at, d, way).unwrap(), walked + 1);
                }
                assert_eq!((at, walked, shape.distance(from, to)), (to, hops, hops), "{shape}");
                longest = longest.max(hops);
            }
        }
        assert_eq!(shape.diameter(), longest, "{shape}");
    }
}
