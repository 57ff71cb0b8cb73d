// Package shop is a web service that keeps quoting prices while its supplier's service is down.
package shop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/fallback"
)

// A Price is what the supplier asks for an item.
type Price struct {
	Cents    int    `json:"cents"`
	Currency string `json:"currency"`
}

var errNoSuchItem = errors.New("no such item")

// A Shop serves GET /?item=NAME. A saved price comes with an Age header, in seconds.
type Shop struct {
	supplier string
	prices   *fallback.Func[string, Price]
}

// Open returns a shop that asks the supplier at that URL.
func Open(store *client.Client, supplier string) (*Shop, error) {
	s := &Shop{supplier: supplier}
	var err error
	s.prices, err = fallback.Wrap(store, "prices", s.askSupplier,
		fallback.AnswerErrors(errNoSuchItem),
		fallback.Timeout(2*time.Second),
		fallback.StoreTimeout(4*time.Second), // long enough to wait for a new leader
		fallback.Retention(7*24*time.Hour))
	return s, err
}

// Close saves the prices that are still on their way to the store.
func (s *Shop) Close(ctx context.Context) error { return s.prices.Close(ctx) }

func (s *Shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	price, err := s.prices.Lookup(r.Context(), r.URL.Query().Get("item"))
	if price.Saved {
		w.Header().Set("Age", strconv.Itoa(int(price.Age.Seconds())))
	}
	switch {
	case errors.Is(err, errNoSuchItem):
		http.NotFound(w, r)
	case err != nil:
		http.Error(w, "no price is known just now", http.StatusBadGateway)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(price.Value) // fails only if the customer has left
	}
}

func (s *Shop) askSupplier(ctx context.Context, item string) (price Price, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.supplier+"?item="+url.QueryEscape(item), nil)
	if err != nil {
		return price, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return price, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&price)
	case http.StatusNotFound:
		err = errNoSuchItem
	default:
		err = fmt.Errorf("the supplier said %s", response.Status)
	}
	return price, err
}
