//! Throwaway tuning rig.
use super::{Run, TrainTask, effect::*, machine::*};
use evolve_domain::{
    candidate::*, diagnosis::*, id::*, message::*, rollout::*, run::*, trajectory::Ending,
    trial::knob,
};
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::sync::Arc;

#[derive(Clone, Copy)]
struct Kind {
    name: &'static str,
    train: usize,
    test: usize,
    pitfalls: usize,
    skew: f64,
    slip: f64,
    helpful: usize,
    harmful: usize,
    reach: f64,
    murk: f64,
    silent: bool,
    mute: u8,
    graded: bool,
    fixed: bool,
    diffuse: bool,
}
type H = BTreeMap<usize, usize>;
struct World {
    k: Kind,
    seed: u64,
    cure: Vec<[f64; 6]>,
    harm: Vec<[bool; 6]>,
    traps: Vec<Vec<(usize, f64)>>,
}
fn unit(a: u64, b: u64, c: u64) -> f64 {
    let mut x = a.wrapping_mul(0x9E3779B97F4A7C15)
        ^ b.wrapping_mul(0xC2B2AE3D27D4EB4F)
        ^ c.wrapping_mul(0x165667B19E3779F9);
    for _ in 0..2 {
        x = (x ^ (x >> 31)).wrapping_mul(0xD6E8FEB86659FD93);
    }
    (x >> 11) as f64 / (1u64 << 53) as f64
}
impl World {
    fn new(k: Kind, seed: u64) -> Self {
        let mut r = ChaCha8Rng::seed_from_u64(seed);
        let (mut cure, mut harm) = (vec![], vec![]);
        for _ in 0..k.pitfalls {
            let mut m = [0, 1, 2, 3, 4, 5];
            m.shuffle(&mut r);
            let (mut c, mut h) = ([0.0; 6], [false; 6]);
            for i in 0..k.helpful + k.harmful {
                c[m[i]] =
                    if k.diffuse { r.random_range(0.15..0.5) } else { r.random_range(0.6..1.0) };
                h[m[i]] = i >= k.helpful;
            }
            cure.push(c);
            harm.push(h);
        }
        let w: Vec<f64> = (0..k.pitfalls).map(|i| ((i + 1) as f64).powf(-k.skew)).collect();
        let total: f64 = w.iter().sum();
        let traps = (0..1500)
            .map(|_| {
                let mut t = BTreeMap::new();
                for _ in 0..[0, 1, 1, 2, 2][r.random_range(0..5)] {
                    let mut x = r.random::<f64>() * total;
                    let p = w
                        .iter()
                        .position(|w| {
                            x -= w;
                            x < 0.0
                        })
                        .unwrap_or(0);
                    let bite = loop {
                        let (a, b) = (r.random::<f64>().powf(1.0 / 1.2), r.random::<f64>().powi(2));
                        if a + b <= 1.0 {
                            break a / (a + b);
                        }
                    };
                    t.insert(p, bite);
                }
                t.into_iter().collect()
            })
            .collect();
        Self { k, seed, cure, harm, traps }
    }
    fn hazards(&self, h: &H, t: usize) -> Vec<(Option<usize>, f64)> {
        let mut f: Vec<_> = self.traps[t]
            .iter()
            .map(|&(p, b)| (Some(p), b * (1.0 - h.get(&p).map_or(0.0, |&m| self.cure[p][m]))))
            .collect();
        for (&p, &m) in h {
            if self.harm[p][m] && unit(self.seed, t as u64, (p * 6 + m) as u64) < self.k.reach {
                f.push(((!self.k.silent).then_some(1000 + p), 0.8));
            }
        }
        f.push((None, self.k.slip + 0.001 * h.len() as f64));
        f
    }
    fn expected(&self, h: &H, t: usize) -> f64 {
        self.hazards(h, t).iter().map(|(_, c)| 1.0 - c).product()
    }
    fn truth(&self, h: &H) -> f64 {
        (500..1500).map(|t| self.expected(h, t)).sum::<f64>() / 1000.0
    }
    fn roll(&self, h: &H, t: usize, r: &mut ChaCha8Rng) -> (f64, usize) {
        let hz = self.hazards(h, t);
        if self.k.graded {
            let s = (self.expected(h, t) * 0.9 + r.random_range(-0.1..0.15)).clamp(0.0, 1.0);
            return (
                s,
                hz.iter()
                    .max_by(|a, b| a.1.total_cmp(&b.1))
                    .unwrap()
                    .0
                    .unwrap_or(r.random_range(0..self.k.pitfalls)),
            );
        }
        for (i, (s, c)) in hz.into_iter().enumerate() {
            let u = if self.k.fixed {
                unit(self.seed + 9, t as u64, s.map_or(5000, |s| s as u64))
            } else {
                r.random()
            };
            let _ = i;
            if u < c {
                return (
                    0.0,
                    match s {
                        Some(s) if r.random::<f64>() >= self.k.murk => s,
                        _ => r.random_range(0..self.k.pitfalls),
                    },
                );
            }
        }
        (1.0, 0)
    }
}
fn play(k: Kind, seed: u64, budget: f64) -> [f64; 6] {
    let w = World::new(k, seed);
    let mut r = ChaCha8Rng::seed_from_u64(seed + 77);
    let model = if k.fixed { "local='m'" } else { "base_url='http://x'" };
    let settings = Arc::new(evolve_domain::settings::parse_toml("s", &format!("[models.agent]\n{model}\nconcurrency=32\n[scorer]\n[proposer]\ncommand=['x']\n[search]\nreference_attempts=0\n[budget]\n")).unwrap());
    let ids: Vec<_> = (0..k.train).map(|t| TaskId(Digest::of(&t))).collect();
    let index: HashMap<_, _> = ids.iter().copied().zip(0..).collect();
    let mut hs: HashMap<HarnessId, H> = HashMap::new();
    let put = |hs: &mut HashMap<HarnessId, H>, h: H| {
        let id = HarnessId(Digest::of(&h));
        hs.insert(id, h);
        id
    };
    let original = put(&mut hs, H::new());
    let policy = crate::policy::Policies::default().find("triage").unwrap();
    let mut m = Machine::start(policy, |port| {
        Run::new(
            port,
            settings,
            original,
            ids.iter().map(|&id| TrainTask { id, has_answer: true }).collect(),
            vec![ids[0]],
        )
    });
    let pairs_wanted = (k.test * (200 / k.test).clamp(1, if k.fixed { 1 } else { 4 })) as f64;
    let limit = budget - (budget * knob("reserve", 0.25)).min(2.04 * pairs_wanted);
    let (mut spent, mut now, mut props) = (0.0, 0u64, 0);
    let mut slots = [0u64; 32];
    let mut seen: HashMap<RolloutKey, (f64, usize, usize)> = HashMap::new();
    let mut queue: BinaryHeap<std::cmp::Reverse<(u64, u64)>> = BinaryHeap::new();
    let mut entries = HashMap::new();
    while m.stop.is_none() {
        for Asked { number, request, effect, .. } in m.take_effects() {
            let mut done = now + 3;
            let mut wait = |r: &mut ChaCha8Rng, n: f64| {
                let z = (-2.0 * r.random::<f64>().max(1e-9).ln()).sqrt()
                    * (std::f64::consts::TAU * r.random::<f64>()).cos();
                let s = slots.iter_mut().min().unwrap();
                *s = (*s).max(now) + (100.0 * n * (0.8 * z).exp()) as u64;
                done = done.max(*s + 5 + if n > 1.0 { 120 } else { 0 });
            };
            let result = match effect {
                Effect::Inheritance => Some(json!(Findings::default())),
                Effect::Means => {
                    Some(json!({"rollouts": (limit - spent) as u64, "rollouts_a_proposal": 10.0}))
                }
                Effect::Afford { rollouts, proposals } => {
                    (spent + rollouts as f64 + 10.0 * proposals as f64 <= limit
                        && props < knob("cap", 100.0) as usize)
                        .then_some(json!(null))
                }
                Effect::Rollouts { rollouts, .. } => {
                    (spent + rollouts.len() as f64 <= limit).then(|| {
                        json!(
                            rollouts
                                .iter()
                                .map(|ro| {
                                    let key = RolloutKey(Digest::of(ro));
                                    let t = index[&ro.task];
                                    let (s, ..) = *seen.entry(key).or_insert_with(|| {
                                        spent += 1.0;
                                        wait(&mut r, 1.0);
                                        let (s, c) = w.roll(&hs[&ro.harness], t, &mut r);
                                        (s, c, t)
                                    });
                                    Outcome {
                                        rollout: key,
                                        score: s.try_into().unwrap(),
                                        metrics: Default::default(),
                                        ending: Ending::Answered,
                                        has_acted: false,
                                        usd: Default::default(),
                                    }
                                })
                                .collect::<Vec<_>>()
                        )
                    })
                }
                Effect::FindFault { .. } => Some(json!(null)),
                Effect::Example(_) => Some(json!("")),
                Effect::Propose(b) => (spent + 10.0 <= limit).then(|| {
                    let OptimizerWork::Propose(p) = decode(&b.0).unwrap() else { panic!() };
                    spent += 10.0;
                    props += 1;
                    wait(&mut r, 5.0);

                    let mut causes: Vec<usize> = p
                        .clusters
                        .iter()
                        .flat_map(|c| &c.members)
                        .map(|d| seen[&d.failure.rollout].1)
                        .collect();
                    let mut h = hs[&p.parent].clone();
                    let mut gist = vec![];
                    for _ in 0..2 {
                        if causes.is_empty() {
                            break;
                        }
                        let c = causes[r.random_range(0..causes.len())];
                        causes.retain(|&x| x != c);
                        if c >= 1000 {
                            gist.push((c, h.remove(&(c - 1000)).unwrap_or(9)));
                        } else {
                            let m = loop {
                                let m = r.random_range(0..6);
                                if h.get(&c) != Some(&m) {
                                    break m;
                                }
                            };
                            h.insert(c, m);
                            gist.push((c, m));
                        }
                    }
                    let harness = put(&mut hs, h);
                    json!(if harness == p.parent {
                        Proposal::Unusable(String::new())
                    } else {
                        Proposal::Candidate(Candidate {
                            harness,
                            parents: vec![p.parent],
                            summary: format!(
                                "{gist:?} {:?}",
                                gist.iter()
                                    .filter(|g| g.0 < 1000)
                                    .map(|&(c, m)| ((w.cure[c][m] * 100.0) as u8, w.harm[c][m]))
                                    .collect::<Vec<_>>()
                            ),
                            fixes: vec![],
                            gist: Digest::of(&gist),
                        })
                    })
                }),
                Effect::Job(Role::Gating, b) => Some(match decode(&b.0).unwrap() {
                    GatingWork::Trial(t) => json!(t.next_step()),
                    _ => json!(Decision::accept(Gate::Quality, "")),
                }),
                Effect::Job(_, b) => Some(match decode(&b.0).unwrap() {
                    OptimizerWork::ReadSymptoms(j) => json!(
                        j.rollouts
                            .iter()
                            .map(|&rollout| Diagnosis {
                                failure: Failure { rollout, reference: None },
                                symptom: Symptom::WrongAnswer,
                                severity: Severity::Medium,
                                hint: None,
                                cause: match k.mute {
                                    0 => seen[&rollout].1.to_string(),
                                    1 => "wrong".into(),
                                    _ => rollout.to_string(),
                                }
                            })
                            .collect::<Vec<_>>()
                    ),
                    OptimizerWork::ClusterFailures(j) => {
                        json!(Vec::from_iter((!j.diagnoses.is_empty()).then(|| Cluster {
                            cause: String::new(),
                            hint: None,
                            members: j.diagnoses
                        })))
                    }
                    OptimizerWork::Merge(j) => {
                        let (base, theirs, mut h) = (
                            hs[&j.candidate.parents[0]].clone(),
                            hs[&j.candidate.harness].clone(),
                            hs[&j.onto].clone(),
                        );
                        for p in 0..k.pitfalls {
                            if base.get(&p) != theirs.get(&p) {
                                h.remove(&p);
                                h.extend(theirs.get(&p).map(|&m| (p, m)));
                            }
                        }
                        let harness = put(&mut hs, h);
                        json!((harness != j.onto).then(|| Merged {
                            needs_retrial: false,
                            candidate: Candidate { harness, parents: vec![j.onto], ..j.candidate }
                        }))
                    }
                    _ => panic!(),
                }),
                _ => panic!(),
            };
            queue.push(std::cmp::Reverse((done, number)));
            entries.insert(
                number,
                Entry {
                    effect: number,
                    request,
                    observation: result.map_or(Observation::OverBudget, Observation::Result),
                },
            );
        }
        let (t, n) = queue.pop().unwrap().0;
        now = t;
        assert!(now < 3_000_000, "{} {seed} spins", k.name);
        assert!(m.observe(entries.remove(&n).unwrap()));
    }
    let (best, base) = (&hs[&m.run.best()], H::new());
    if knob("log", 0.0) > 0.0 {
        println!("{}\n{:?} spent {spent}", m.run.notes().findings.log.join("\n"), m.stop);
    }
    let pairs = ((budget - spent) / 2.04).min(pairs_wanted) as usize;
    let n = pairs.min(k.test);
    let reps = pairs / n;
    let gain = 100.0 * (w.truth(best) - w.truth(&base));
    let wins = (0..8)
        .filter(|_| {
            let off = r.random_range(300..1200);
            let d: Vec<f64> = (off..off + n)
                .map(|t| {
                    (0..reps)
                        .map(|_| w.roll(best, t, &mut r).0 - w.roll(&base, t, &mut r).0)
                        .sum::<f64>()
                })
                .collect();
            d.iter().sum::<f64>() > 1.75 * d.iter().map(|x| x * x).sum::<f64>().sqrt()
        })
        .count();
    let kept = m.run.notes().findings.attempts.iter().filter(|a| a.decision.accepted).count();
    [
        gain * wins as f64 / 8.0,
        gain,
        now as f64 / 1000.0 + pairs as f64 * 2.0 * 0.138 / 32.0 + 0.4,
        props as f64,
        kept as f64,
        spent,
    ]
}
#[test]
fn tune() {
    let p = Kind {
        name: "plain",
        train: 200,
        test: 200,
        pitfalls: 24,
        skew: 1.0,
        slip: 0.04,
        helpful: 2,
        harmful: 1,
        reach: 0.12,
        murk: 0.0,
        silent: false,
        mute: 0,
        graded: false,
        fixed: false,
        diffuse: false,
    };
    let arena = vec![
        p,
        Kind { name: "noisy", slip: 0.2, ..p },
        Kind { name: "longtail", pitfalls: 60, skew: 0.6, ..p },
        Kind { name: "treach", helpful: 1, harmful: 3, ..p },
        Kind { name: "murky", murk: 0.4, silent: true, ..p },
        Kind { name: "small", train: 30, test: 30, pitfalls: 8, ..p },
    ];
    let q = Kind { pitfalls: 6, ..p };
    let other = vec![
        Kind { name: "futile", helpful: 0, harmful: 0, ..p },
        Kind { name: "mute", mute: 1, ..q },
        Kind { name: "unique", mute: 2, ..q },
        Kind { name: "graded", graded: true, mute: 2, ..q },
        Kind { name: "gradedsig", graded: true, ..p },
        Kind { name: "fixed", fixed: true, ..p },
        Kind { name: "diffuse", diffuse: true, mute: 2, pitfalls: 3, reach: 0.2, ..p },
    ];
    let kinds = if knob("other", 0.0) > 0.0 { other } else { arena };
    let (seeds, budget) = (knob("seeds", 20.0) as u64, knob("b", 2000.0));
    let mut total = [0.0; 2];
    let mut line = String::new();
    for (i, &k) in kinds.iter().enumerate().filter(|(i, _)| knob("kind", *i as f64) == *i as f64) {
        let _ = i;
        let mut s = [0.0; 6];
        for seed in 0..seeds {
            let o = play(k, seed + 1000, budget);
            for j in 0..6 {
                s[j] += o[j] / seeds as f64;
            }
        }
        total[0] += s[0] / kinds.len() as f64;
        total[1] += s[2] / kinds.len() as f64;
        line += &if knob("v", 0.0) > 0.0 {
            format!(
                "\n  {} {:.1} raw {:.1} time {:.1} props {:.0} kept {:.1} spent {:.0}",
                k.name, s[0], s[1], s[2], s[3], s[4], s[5]
            )
        } else {
            format!(" {:.1}", s[0])
        };
    }
    println!(
        "RES {:30} mean {:.2} time {:.1} |{line}",
        std::env::var("K").unwrap_or_default(),
        total[0],
        total[1]
    );
}
