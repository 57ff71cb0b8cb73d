package main

import (
	"context"
	"time"

	"github.com/patchouli/patchouli/internal/pb"
)

type historyCommand struct {
	Figure string `arg:"" optional:"" help:"A figure whose points to list. Default: a line for each figure, over all its points."`
	By     string `default:"minute" enum:"recent,minute,hour,day" help:"The length of a point: recent (2 seconds), minute, hour or day."`
	Node   string `placeholder:"NAME" help:"Show one node, and not the whole cluster."`
	remote
}

func (c *historyCommand) Run(ctx context.Context, out *console) error {
	request := &pb.GetHistoryRequest{Resolution: c.By, Node: c.Node}
	if c.Figure != "" {
		request.Figures = []string{c.Figure}
	}
	response, err := ask(ctx, &c.remote, c.monitor().GetHistory, request)
	if err != nil {
		return err
	}
	if c.JSON {
		return printMessage(out, response)
	}
	heading, rows := "FIGURE\tMIN\tMEAN\tMAX\tFROM", [][]string{}
	for _, series := range response.Series {
		switch {
		case len(series.Points) == 0:
		case c.Figure == "":
			rows = append(rows, overallRow(series))
		default:
			heading, rows = "TIME\tMIN\tMEAN\tMAX", pointRows(series, int64(response.StepSeconds))
		}
	}
	if len(rows) == 0 {
		return out.print("Nothing has been recorded. Points are stored at the end of each minute; --by recent has the latest.")
	}
	printTable(out.results, heading, rows)
	return nil
}

func pointRow(first string, p *pb.HistoryPoint, unit string) []string {
	return []string{first, inUnit(p.Min, unit), inUnit(p.Mean, unit), inUnit(p.Max, unit)}
}

func startOf(p *pb.HistoryPoint) string { return time.Unix(p.Time, 0).UTC().Format(time.RFC3339) }

func overallRow(series *pb.HistorySeries) []string {
	first := series.Points[0]
	all := &pb.HistoryPoint{Min: first.Min, Max: first.Max}
	for _, p := range series.Points {
		all.Min, all.Mean, all.Max = min(all.Min, p.Min), all.Mean+p.Mean/float64(len(series.Points)), max(all.Max, p.Max)
	}
	return append(pointRow(series.Figure, all, series.Unit), startOf(first))
}

func pointRows(series *pb.HistorySeries, step int64) (rows [][]string) {
	for i, p := range series.Points {
		if i > 0 && p.Time > series.Points[i-1].Time+step {
			rows = append(rows, []string{"(a gap)", "-", "-", "-"})
		}
		rows = append(rows, pointRow(startOf(p), p, series.Unit))
	}
	return rows
}
