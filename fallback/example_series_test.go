package fallback_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/patchouli/patchouli/fallback"
	"github.com/patchouli/patchouli/sim"
)

func ExampleWrapSeries() {
	ctx := context.Background()
	c, _ := sim.InMemory()
	day := func(month time.Month, day int) time.Time { return time.Date(2025, month, day, 0, 0, 0, 0, time.UTC) }
	var trouble error
	listOrders := func(_ context.Context, _ string, _ fallback.Interval) ([]fallback.Item[string], error) {
		return []fallback.Item[string]{{At: day(3, 4), Value: "tea"}, {At: day(3, 20), Value: "jam"}}, trouble
	}

	orders, err := fallback.WrapSeries(c, "orders", listOrders, fallback.Retention(400*24*time.Hour))
	if err != nil {
		log.Panic(err)
	}
	defer orders.Close(ctx)

	march := fallback.Interval{From: day(3, 1), To: day(4, 1)}
	if _, err := orders.Warm(ctx, []string{"ada"}, march, 100); err != nil {
		log.Panic(err)
	}

	trouble = errors.New("connection refused")
	h, err := orders.Query(ctx, "ada", fallback.Interval{From: day(3, 15), To: day(4, 15)})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(h.Items[0].Value, h.Saved, h.Complete()) // jam true false
	fmt.Println(h.Gaps[0].From.Format(time.DateOnly))    // 2025-04-01

	// Output:
	// jam true false
	// 2025-04-01
}
