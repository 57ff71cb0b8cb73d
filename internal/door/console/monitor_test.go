package console_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/internal/pb"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readOut returns the figure above a chart.
func (b *tab) readOut(title string) string {
	b.t.Helper()
	return evaluate[string](b, fmt.Sprintf(`document.querySelector('.chart:has([aria-label=%q]) .read-out strong')?.textContent ?? ''`, title))
}

func TestBrowserShowsTheFiguresOfRealTraffic(t *testing.T) {
	a := startCluster(t, 1)[0]
	b := openTab(t, a.url()+"#/clients")
	b.see("No client has reported")
	conn, err := remote.Dial(t.Context(), remote.Config{Addrs: []string{a.doors.HTTPAddr()}, Name: markup("checkout")})
	must(t, err)
	defer conn.Close()
	c := conn.Client()
	must(t, c.Atom("large").Set(make([]byte, 3<<20), client.Never).Run(t.Context()))
	work := func() {
		for i := range 20 {
			must(t, c.Atom("small").Set([]byte(strconv.Itoa(i)), client.Never).Run(t.Context()))
			_, err := c.Atom("small").Get().Run(t.Context())
			must(t, err)
		}
	}

	b.click("Use the dark theme")
	b.click("Charts")
	b.until("the charts have the traffic and the data", func() bool {
		work()
		rate := b.readOut("Requests")
		return strings.HasSuffix(rate, "/s") && rate != "0/s" && b.readOut("Data") == "3 MiB" && b.readOut("Hit rate") == "100%"
	})
	b.shoot("charts")
	b.fill("Node", "a")
	b.until("the node's own charts show", func() bool {
		return strings.Contains(evaluate[string](b, "location.hash"), "node=a") && b.readOut("Data") == "3 MiB"
	})

	b.click("Clients")
	b.until("the client has reported", func() bool {
		work()
		return strings.Contains(b.text(), markup("checkout"))
	})
	if median := evaluate[string](b, `document.querySelector('[data-label=Median]').textContent`); !strings.HasSuffix(median, "s") || strings.HasPrefix(median, "0 ") {
		t.Errorf("the median is %q", median)
	}
	b.seeOnlyText()
	b.shoot("clients")

	b.click("Slow log")
	b.click("Configure")
	b.fill("Threshold", "0")
	b.submit("Save", "Commands that took 0 ms or more")
	b.until("a command is in the log", func() bool {
		must(t, c.Namespace("shop").Atom(markup("slow")).Set([]byte("a\r\n\xff"), client.Never).Run(t.Context()))
		return strings.Contains(b.text(), "SET "+markup("slow")+` a\r\n\xff`)
	})
	b.seeOnlyText()
	b.shoot("slow-log")
	b.click("Clear")
	b.submit("Clear", "No slow commands")
}

// No test can run for a year, so here a proxy makes up the history.
func TestBrowserDrawsLongRangesWithTheirGaps(t *testing.T) {
	now := time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)
	b := openTab(t, startCluster(t, 1)[0].interpose(t, "Monitor/GetHistory", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		var asked struct{ Resolution string }
		_ = json.NewDecoder(r.Body).Decode(&asked)
		step := map[string]int64{"minute": 60, "hour": 3600, "day": 86_400}[asked.Resolution]
		if step == 0 {
			http.Error(w, `{"code": "unavailable", "message": "there is no majority"}`, http.StatusServiceUnavailable)
			return
		}
		history := &pb.GetHistoryResponse{StepSeconds: int32(step), Now: timestamppb.New(now)}
		for i, unit := range []string{"per_second", "bytes", "seconds", "percent", "count", "bytes_per_second"} {
			series, scale := &pb.HistorySeries{Figure: unit, Title: unit, Unit: unit}, []float64{12_000, 3 << 30, 0.004, 40, 2, 5 << 20}[i]
			for age := int64(720); age >= 0; age-- {
				if mean := scale * (1 + math.Sin(float64(age)/30)/2); age < 20 || age == 30 || age > 40 {
					series.Points = append(series.Points, &pb.HistoryPoint{Time: (now.Unix()/step - age) * step, Min: mean / 2, Mean: mean, Max: mean * 1.5})
				}
			}
			history.Series = append(history.Series, series)
		}
		body, _ := protojson.Marshal(history)
		_, _ = w.Write(body)
	})+"#/charts")
	b.see("This could not be loaded", "There is no majority.")

	for _, label := range []string{"Hour", "12 h", "Week", "Month", "Year"} {
		b.click(label)
		b.until(label+" is drawn", func() bool {
			return evaluate[string](b, `document.querySelector('[aria-pressed=true]').textContent`) == label && b.readOut("bytes") == "3 GiB"
		})
		if lines := strings.Count(evaluate[string](b, `document.querySelector('.chart .line').getAttribute('d')`), "M"); lines != 3 {
			t.Errorf("%s has %d lines, and not one on each side of two gaps", label, lines)
		}
	}
	b.shoot("charts-year")
	b.see("12K/s 6K/s to 18K/s", "4 ms 2 ms to 6 ms", "Jun 15, 2030")

	evaluate[bool](b, `document.querySelector('.plot').focus() ?? true`)
	b.press(strings.Repeat(kb.ArrowLeft, 20)) // over the gap
	b.see("17K/s 8.52K/s to 25.6K/s · May 16, 2030")
	b.press(kb.End)
	b.see("12K/s 6K/s")
	b.click("Hour")
	b.see("Each point is a minute", "12K/s")
	evaluate[bool](b, `{
		const plot = document.querySelector('.plot'), { right, width } = plot.getBoundingClientRect();
		plot.dispatchEvent(new PointerEvent('pointermove', { clientX: right - width * 25 / 60 }));
	}`)
	b.see("Not measured at")
}

func TestBrowserListsAnotherCluster(t *testing.T) {
	a, other := startCluster(t, 1)[0], startCluster(t, 1, withShards(2))[0]
	must(t, other.Client().Atom("k").Set(make([]byte, 5<<20), client.Never).Run(t.Context()))
	var user struct{ Token string }
	other.call(t, "Admin/PutUser", `{"name": "admin", "rights": {"admin": true}, "password": %q}`, adminPassword)
	must(t, json.Unmarshal([]byte(other.call(t, "Admin/PutUser", `{"name": "watcher", "rights": {"monitor": true}, "token": true}`)), &user))
	b := openTab(t, a.url()+"#/clusters")
	b.see("This cluster", "No other cluster is listed")

	add := func(name, token string) {
		b.click("Add a cluster")
		b.fill("Name", name)
		b.fill("Address", other.doors.HTTPAddr())
		b.fill("Token", token)
	}
	add("Not a name", user.Token)
	b.click("Add")
	b.until("the name is refused", func() bool { return evaluate[bool](b, `document.querySelector('dialog [role=alert]') !== null`) })
	b.fill("Name", "europe")
	b.shoot("clusters-add")
	b.submit("Add", "europe "+other.doors.HTTPAddr(), "1 of 1 2 of 2", "5 MiB")
	add("locked-out", "wrong")
	b.submit("Add", "No status")
	b.shoot("clusters")

	b.click("Remove locked-out")
	b.submit("Remove")
	b.seeNo("No status")
	other.kill()
	b.see("europe " + other.doors.HTTPAddr() + " No status")
}
