package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/client"
)

func Example() {
	c := newClient() // from a node's Client method
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	user := c.Dict("user:1")
	if err := user.Set("name", []byte("Ada"), client.Never).Run(ctx); err != nil {
		log.Panic(err)
	}
	name, err := user.Get("name").Run(ctx)
	fmt.Println(string(name), err)

	_, err = user.Get("email").Run(ctx)
	fmt.Println(errors.Is(err, client.ErrNotFound))
	// Output:
	// Ada <nil>
	// true
}

// An order takes stock and is recorded at one instant, and only once. So it is
// safe to send again even when the outcome is unknown.
func ExampleBatch() {
	c, ctx := newClient(), context.Background()
	stock, orders := c.Dict("stock"), c.Set("orders")
	if err := stock.Set("tea", []byte("10"), client.Never).Run(ctx); err != nil {
		log.Fatal(err)
	}

	left := stock.Increment("tea", -3)
	order := c.Batch(left, orders.Add("order-17", 24*time.Hour)).If(orders.IfHas("order-17").Not())
	if err := order.Run(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(left.Result())
	fmt.Println("already placed:", errors.Is(order.Run(ctx), client.ErrConditionFailed))
	// Output:
	// 7 <nil>
	// already placed: true
}

// Read, change and write back, starting again if another writer came between.
func ExampleKey_IfVersion() {
	c, ctx := newClient(), context.Background()
	title := c.Atom("title")
	if err := title.Set([]byte("draft"), client.Never).Run(ctx); err != nil {
		log.Fatal(err)
	}

	err := client.ErrConditionFailed
	for errors.Is(err, client.ErrConditionFailed) {
		get, getVersion := title.Get(), title.Version()
		if err := c.Batch(get, getVersion).Run(ctx); err != nil {
			log.Fatal(err)
		}
		old, _ := get.Result() // nil if the key is absent
		version, _ := getVersion.Result()
		err = c.Batch(title.Set(append(old, ", revised"...), client.Never)).If(title.IfVersion(version)).Run(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	value, err := title.Get().Run(ctx)
	fmt.Println(string(value), err)
	// Output: draft, revised <nil>
}

func ExamplePipeline() {
	c, ctx := newClient(), context.Background()
	counts, pipeline := c.Dict("words"), c.Pipeline()
	for word := range strings.FieldsSeq("to be or not to be") {
		pipeline.Add(counts.Increment(word, 1))
	}
	all := counts.All()
	if err := pipeline.Add(all).Run(ctx); err != nil {
		log.Fatal(err)
	}
	words, _ := all.Result()
	fmt.Printf("%s\n", words)
	// Output: map[be:2 not:1 or:1 to:2]
}

// Each member of a set can expire by itself.
func ExampleSet_Add() {
	c, ctx := newClient(), context.Background()
	online := c.Set("online")
	fmt.Println(online.Add("ada", time.Hour).Run(ctx))

	ttl, err := online.MemberTTL("ada").Run(ctx)
	fmt.Println(ttl.Round(time.Minute), err)

	fmt.Println(online.ExpireMember("ada", client.Never).Run(ctx))
	ttl, err = online.MemberTTL("ada").Run(ctx)
	fmt.Println(ttl == client.Never, err)
	// Output:
	// true <nil>
	// 1h0m0s <nil>
	// true <nil>
	// true <nil>
}

func ExampleClient_Scan() {
	c, ctx := newClient(), context.Background()
	if _, err := c.Do("MSET", "user:1", "Ada", "user:2", "Alan", "theme", "dark").Run(ctx); err != nil {
		log.Fatal(err)
	}

	var keys []string
	for key, err := range c.Scan(ctx, "user:*") {
		if err != nil {
			log.Fatal(err)
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	fmt.Println(keys)
	// Output: [user:1 user:2]
}

func ExampleClient_Do() {
	c, ctx := newClient(), context.Background()
	both := c.Do("SINTER", "odd", "prime")
	err := c.Batch(c.Do("SADD", "odd", "1", "3", "5"), c.Do("SADD", "prime", "2", "3", "5"), both).Run(ctx)
	if err != nil {
		log.Fatal(err)
	}
	reply, _ := both.Result()
	for _, member := range reply.Items {
		fmt.Println(member.Text)
	}
	// Output:
	// 3
	// 5
}

// A transfer reads, decides and writes, whichever shards hold the accounts.
func ExampleClient_Txn() {
	c, ctx := newClient(), context.Background()
	if _, err := c.Atom("ada").Increment(100).Run(ctx); err != nil {
		log.Fatal(err)
	}

	pay := func(tx *client.Client) error {
		left, err := tx.Atom("ada").Increment(-70).Run(ctx)
		if err != nil {
			return err
		}
		if left < 0 {
			return errors.New("not enough money") // so nothing is written
		}
		_, err = tx.Atom("alan").Increment(70).Run(ctx)
		return err
	}
	fmt.Println(c.Txn(ctx, pay))
	fmt.Println(c.Txn(ctx, pay))
	left, err := c.Atom("ada").Get().Run(ctx)
	fmt.Println(string(left), err)
	// Output:
	// <nil>
	// not enough money
	// 30 <nil>
}

func ExampleClient_Lock() {
	c, ctx := newClient(), context.Background()
	lease, err := c.Lock(ctx, "report:lock", time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	_, err = c.TryLock(ctx, "report:lock", time.Minute)
	fmt.Println("taken:", errors.Is(err, client.ErrLockTaken))

	// The context stops the work if the lease is lost, and the condition stops a
	// write that was already on its way. Other systems can check lease.Token().
	write := c.Atom("report").Set([]byte("all is well"), client.Never)
	fmt.Println(c.Batch(write).If(lease.IfHeld()).Run(lease.Context()))
	fmt.Println(lease.Unlock(ctx))
	// Output:
	// taken: true
	// <nil>
	// <nil>
}

// A spread set divides its members, and the work on them, among the shards.
func ExampleSet_Spread() {
	c, ctx := newClient(), context.Background()
	visitors := c.Set("visitors")
	if err := visitors.Spread(16).Run(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(visitors.Add("ada", client.Never).Run(ctx))
	fmt.Println(visitors.Buckets().Run(ctx))
	// Output:
	// true <nil>
	// 16 <nil>
}
