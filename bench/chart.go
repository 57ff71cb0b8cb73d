package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// The chart's measures, in pixels. Its axis runs in doublings, as far each way.
const (
	chartWidth, chartTop, chartRow = 820, 64, 42
	chartEven, chartDoubling       = 570, 56 // where the peer stands
	chartReach                     = 4       // doublings
)

// chart draws how many times better than its peer each row is, so that right is always good.
func chart(rows []row) []byte {
	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	bottom := chartTop + len(rows)*chartRow
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`, chartWidth, bottom+32)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="12" y="24" font-size="16" font-weight="bold">Patchouli against each peer: to the right is faster or smaller</text>`)
	draw(`<text x="12" y="44" fill="#555">A bar is the median of the rounds, its line their range, and a diamond the target. Grey bars miss it.</text>`)
	for doublings := -chartReach; doublings <= chartReach; doublings++ {
		label := fmt.Sprint(1 << max(doublings, -doublings))
		if doublings < 0 {
			label = "1/" + label
		}
		x := chartEven + doublings*chartDoubling
		draw(`<path d="M%d %dV%d" stroke="#ddd"/><text x="%[1]d" y="%[4]d" text-anchor="middle" fill="#555">%s</text>`, x, chartTop, bottom, bottom+18, label)
	}
	for i, r := range rows {
		y, ratio, colour := chartTop+i*chartRow+chartRow/2, r.ratio(), "#b5b5b5"
		if r.met() {
			colour = "#8f6bc8"
		}
		draw(`<text x="12" y="%d">%s</text>`, y-2, html.EscapeString(r.work))
		draw(`<text x="12" y="%d" font-size="11" fill="#555">against %s</text>`, y+12, html.EscapeString(r.peer.system))
		draw(`<path d="M%d %dH%d" stroke="%s" stroke-width="20"/>`, chartEven, y, r.x(ratio.median), colour)
		draw(`<path d="M%d %dH%d" stroke="black"/>`, r.x(ratio.least), y, r.x(ratio.most))
		draw(`<path d="M%d %dl5 6l-5 6l-5 -6z"/>`, r.x(r.target), y-6)
	}
	draw(`<path d="M%d %dV%d" stroke="black"/></svg>`, chartEven, chartTop, bottom)
	return svg.Bytes()
}

// x is where a ratio of this row lies on the chart.
func (r row) x(ratio float64) int {
	doublings := math.Log2(ratio)
	if !r.figure.moreIsBetter {
		doublings = -doublings
	}
	return chartEven + int(math.Round(min(max(doublings, -chartReach), chartReach)*chartDoubling))
}
