// Package fallback keeps a service answering while its backend is slow or down. It
// wraps a function, saves its answers in a Patchouli store, and serves them when the
// function fails.
//
// # What it does not guarantee
//
//   - A saved answer may be out of date by anything up to its retention. Do not wrap
//     a function that has effects, or whose old answers are unsafe, such as a check of rights.
//   - An answer may not get saved: the queue is bounded, the store may refuse it, and a
//     process may die first. The answer before it then stays in force.
//   - A call does not see its caller's latest write to the backend if it shares a backend
//     call that began earlier.
//   - Each instance has a breaker of its own. They share only saved answers and the operator's switch.
//   - Between instances, which answer is newer is judged by the store's clock. See Order, below.
//
// # Use
//
//	prices, err := fallback.Wrap(c, "prices", fetchPrice)
//	defer prices.Close(ctx)
//	price, err := prices.Get(ctx, "tea")
//
// [Func.Lookup] also says whether the answer is a saved one, and how old. The [State] decides
// who is asked. A store that is slow or down never delays or fails a backend's answer, except that
// [Reversed] waits out the [StoreTimeout] until it has noticed.
//
// The key must hold everything that the answer depends on, such as the user: concurrent
// calls for one key share a backend call, which gets the values of the first caller's
// context. They also share its result, and it may outlast any of them, so do not
// modify what a key or a value refers to.
//
// # Order
//
// An answer is as old as the start of the backend call that gave it. Within one [Func], an
// older answer never replaces a newer one, under any clocks. Between instances it never
// replaces one that is newer by more than 3 ms, plus whatever the store's time has gained meanwhile
// on the instances' monotonic clocks. Their wall clocks have no say.
//
// A delay counts in favour of what is stored. So an answer may be passed over for one that is
// older by less than their saves took to reach the store, which in a failover can be seconds.
package fallback
