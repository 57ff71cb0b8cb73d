package console_test

import "testing"

func TestBrowserRecoversFromOneSurvivor(t *testing.T) {
	members := startCluster(t, 3, withShards(2), withZones("dublin", "frankfurt", "paris"))
	a := members[0]
	a.fill(t, "shop", 50, 10)
	a.expect(t, "Store/ListNamespaces", "{}", `"shop":"50"`)
	b := openTab(t, a.url()+"#/recovery")
	b.see("No recovery is offered")
	b.shoot("recovery-needless")

	members[1].kill()
	members[2].kill()
	b.click("Overview")
	b.see("No shard has a majority")
	b.click("Recovery")
	b.see("What may be lost", "Survivors a (dublin)", "Shut out for good b (frankfurt), c (paris)", "A transaction across shards")
	b.shoot("recovery")
	code := evaluate[string](b, `document.querySelector('form code').textContent`)
	b.fill("Type "+code+" to confirm", "yes")
	if evaluate[bool](b, `document.querySelector('button[type=submit]').matches(':enabled')`) {
		t.Error("any text confirms a recovery")
	}
	b.fill("Type "+code+" to confirm", code)
	b.click("Recover the cluster")
	b.see("The cluster is recovered.")
	b.click("Overview")
	b.see("Shard 1 Healthy a", "Shard 2 Healthy a")
	a.expect(t, "Store/ListNamespaces", "{}", `"shop":"50"`)
}
