package exposition

import "github.com/patchouli/patchouli/internal/observe/alert"

var ofAlerts = []family{
	{gauge, "alerts_firing", "The cluster's alerts that fire, as this node knows them.", "rule severity", func(s *scrape, out series) {
		counts := map[string]int{}
		for _, incident := range s.alerts.Firing() {
			counts[incident.Rule]++
		}
		for _, rule := range alert.Rules {
			put(out, counts[rule.Name], rule.Name, string(rule.Severity))
		}
	}},
	{gauge, "webhook_failing", "1 while messages wait for a webhook that did not take the last one.", "", one(func(s *scrape) int { return truth(s.alerts.Failing()) })},
}
