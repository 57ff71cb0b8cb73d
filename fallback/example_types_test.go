package fallback_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"strings"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/fallback"
	"github.com/patchouli/patchouli/sim"
)

// saveAndRecall has an instance save a value, and returns what the store gives in its place when the backend fails.
func saveAndRecall[V any](c *client.Client, name string, value V, options ...fallback.Option) V {
	ctx := context.Background()
	var trouble error
	f, err := fallback.Wrap(c, name, func(context.Context, int) (V, error) { return value, trouble }, options...)
	if err != nil {
		log.Panic(err)
	}
	defer f.Close(ctx)
	if _, err := f.Warm(ctx, []int{1}, 100); err != nil {
		log.Panic(err)
	}
	trouble = errors.New("connection refused")
	recalled, err := f.Get(ctx, 1)
	if err != nil {
		log.Panic(err)
	}
	return recalled
}

func ExampleCheck() {
	ctx := context.Background()
	c, _ := sim.InMemory()
	type Released struct {
		Name   string
		Visits int32
		Phone  int
	}
	saveAndRecall(c, "users", Released{Name: "Ada"})

	type Proposed struct {
		FullName string
		Visits   int64
		Phone    string
	}
	_, err := fallback.Check[int, Proposed](ctx, c, "users")
	fmt.Println(err)

	type User struct {
		FullName string `fallback:"Name"`
		Visits   int64
		Phone    string `fallback:"PhoneText"`
		Joined   time.Time
	}
	changes, err := fallback.Check[int, User](ctx, c, "users")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(strings.Join(changes, "\n"))

	// Output:
	// fallback "users": incompatible types:
	// 	value.FullName: added while Name went; if that is a rename, tag it `fallback:"Name"`, and if not, `fallback:"FullName,new"`
	// 	value.Phone: was int64, and is now string
	// value.Phone: removed
	// value.Joined: added
	// value.Phone: added as PhoneText
	// value.Visits: widened from int32 to int64
}

type (
	Payment interface{ isPayment() }
	Card    struct{ Last4 string }
	Voucher struct{ Code string }
)

func (Card) isPayment()     {}
func (*Voucher) isPayment() {}

func ExampleVariant() {
	c, _ := sim.InMemory()
	variants := []fallback.Option{
		fallback.Variant[Payment, Card]("card"),
		fallback.Variant[Payment, *Voucher]("voucher"),
	}
	for _, p := range saveAndRecall(c, "payments", []Payment{Card{"4242"}, &Voucher{"TEA"}}, variants...) {
		fmt.Printf("%+v\n", p)
	}

	// Output:
	// {Last4:4242}
	// &{Code:TEA}
}

func ExampleCodec() {
	c, _ := sim.InMemory()
	patterns := fallback.Codec("pattern/1",
		func(r *regexp.Regexp) ([]byte, error) { return []byte(r.String()), nil },
		func(b []byte) (*regexp.Regexp, error) { return regexp.CompilePOSIX(string(b)) })

	type Rule struct{ Match *regexp.Regexp }
	rule := saveAndRecall(c, "rules", Rule{regexp.MustCompilePOSIX("tea|teapot")}, patterns)
	fmt.Println(rule.Match.FindString("a teapot"))

	// Output: teapot
}
