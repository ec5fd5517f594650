package config_test

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

// overLimit matches a refusal for size.
var overLimit = regexp.MustCompile(`there are more than [\d,]+ (lines|settings|MiB|unknown|KiB|ranges)`)

// repeat fills in the numbers from 0 to n-1.
func repeat(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// assertCheap fails if a load allocates 64 MiB. Time is only logged, since it depends on what else the machine does.
func assertCheap(t *testing.T, what string, load func() (*config.Config, error)) error {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	_, err := load()
	took := time.Since(start)
	runtime.ReadMemStats(&after)
	mib := (after.TotalAlloc - before.TotalAlloc) >> 20
	t.Logf("%s: %v, %d MiB; %.70v", what, took.Round(time.Millisecond), mib, err)
	assert.Less(t, mib, uint64(64), what)
	return err
}

func parseCheaply(t *testing.T, what, text string, opts config.Options) error {
	t.Helper()
	data := []byte(text)
	return assertCheap(t, what, func() (*config.Config, error) { return config.Parse(data, opts) })
}

// Each kind of input starts at nearly 1 MiB, and is halved until it is no longer refused for its size.
func TestLoadingIsCheapOrRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes under the race detector")
	}
	times := strings.Repeat
	conf := one + repeat(255, "regions = r%d\n")
	yaml := entry + "    regions: [" + repeat(255, "r%d,") + "east]\n"
	for name, file := range map[string]func(n int) string{
		"blank lines":      func(n int) string { return one + times("\n", n) },
		"comments":         func(n int) string { return one + times("#\n", n) },
		"repeated keys":    func(n int) string { return one + times("username='a\n", n) },
		"broken lines":     func(n int) string { return one + times("!\n", n) },
		"words":            func(n int) string { return one + times("a ", n) },
		"joined lines":     func(n int) string { return one + "username = " + times("a\\\n", n) },
		"unknown keys":     func(n int) string { return conf + repeat(n, "application-credentials-%d = a\n") },
		"kept keys":        func(n int) string { return conf + repeat(n, "vendor-%d = a\n") },
		"unknown sections": func(n int) string { return conf + repeat(n, "[s%d]\n") },
		"unknown regions":  func(n int) string { return conf + repeat(n, "[Networking \"n%d\"]\n") },
		"classes":          func(n int) string { return conf + repeat(n, "[LoadBalancerClass \"c%d\"]\nsubnet-id = a\n") },
		"empty classes":    func(n int) string { return conf + repeat(n, "[LoadBalancerClass \"c%d\"]\n") },
		"a long class":     func(n int) string { return conf + "[LoadBalancerClass \"" + times("c", n) + "\"]\nsubnet-id = a\n" },
		"a long label":     func(n int) string { return global(times("g", n), repeat(255, "regions = r%d\n")) },
		"a long URL":       func(n int) string { return conf + "auth-url = https://k.example/" + times("\x01", n) },
		"a long choice":    func(n int) string { return conf + "[LoadBalancer]\npublish = " + times("\x01", n) },
		"a list":           func(n int) string { return conf + "[Networking]\n" + times("public-network-name = a\n", n) },
		"regions":          func(n int) string { return one + "regions = " + times("a,", n) },
		"prefixes":         func(n int) string { return one + "[Networking]\naddress-sort-order = " + times("x,", n) },
		"search order":     func(n int) string { return conf + "[Metadata]\nsearch-order = " + times("x,", n) },
		"a pattern":        func(n int) string { return one + "[LoadBalancer]\nfloating-subnet = \"~(?i)" + times(`\\PL`, n) + "\"" },
		"shared patterns": func(n int) string {
			return conf + "[LoadBalancer]\nfloating-subnet = \"~(?i)" + times(`\\PL`, n) + "\""
		},
		"shared faults": func(n int) string { return conf + "[LoadBalancer]\nfloating-subnet = ~(" + times("a", n) },
		"wide ranges": func(n int) string {
			return one + "[LoadBalancer]\nfloating-subnet = ~(?i)[" + times("B-\U0001e900", n) + "]"
		},
		"repetitions": func(n int) string { return one + "[LoadBalancer]\nfloating-subnet = ~" + times("a{1000}", n) },

		"YAML comments":    func(n int) string { return entry + times("#\n\n", n) },
		"YAML documents":   func(n int) string { return entry + times("---\n", n) },
		"YAML flow keys":   func(n int) string { return entry + "x: {" + times("a,", n) + "}" },
		"YAML brackets":    func(n int) string { return entry + "x: " + times("[", n) },
		"a late YAML slip": func(n int) string { return entry + repeat(n, "k%d: v\n") + "x: @" },
		"a long scalar":    func(n int) string { return yaml + "    username: " + times("a ", n) },
		"a long entry":     func(n int) string { return "clouds:\n ? " + times("e", n) + "\n : {" + repeat(500, "k%d: v,") + "}" },
		"unknown YAML":     func(n int) string { return yaml + repeat(n, "    service%d_endpoint_override: a\n") },
		"foreign YAML":     func(n int) string { return yaml + repeat(n, "    has_%d: a\n") },
		"kept YAML":        func(n int) string { return yaml + repeat(n, "    has_%d: a\n") },
		"placeholders":     func(n int) string { return yaml + "    cacert: /" + times("{a}", n) },
		"region names":     func(n int) string { return entry + "    region_name: " + times(",", n) },
		"merges": func(n int) string {
			return "x: &x {" + repeat(100, "has_%d: a,") + "}\n" + entry + "    <<: [" + times("*x,", n) + "]"
		},
		"JSON strings": func(n int) string { return `{"clouds": {}, "x": [` + times(`"\/",`, n) + "0]}" },
	} {
		t.Run(name, func(t *testing.T) {
			opts := config.Options{KeepExtraKeys: strings.HasPrefix(name, "kept")}
			bytesEach := (len(file(20_000)) - len(file(10_000))) / 10_000
			for n := 950_000 / bytesEach; ; n /= 2 {
				text := file(n)
				require.Less(t, len(text), 1<<20)
				err := parseCheaply(t, fmt.Sprintf("%d, in %d KiB", n, len(text)>>10), text, opts)
				if err == nil || !overLimit.MatchString(err.Error()) {
					break
				}
				require.NotZero(t, n, "even the smallest input is refused")
			}
		})
	}
}

func TestALargeRealConfigLoads(t *testing.T) {
	installation := "[Global \"site%d\"]\n" + login + "region = RegionOne\nca-file = /etc/config/ca.pem\n" +
		"[LoadBalancer \"site%[1]d\"]\nsubnet-id = s\nfloating-network-id = f\n[LoadBalancerClass \"c0@site%[1]d\"]\nsubnet-id = s\n"
	shared := "[LoadBalancer]\ncreate-monitor = true\npublish = healthy\nmanage-security-groups = true\n" +
		repeat(10, "[LoadBalancerClass \"c%d\"]\nfloating-subnet = ~(?i)^public-[a-z]+-floating-%[1]d$\n")
	require.NoError(t, parseCheaply(t, "cloud.conf", repeat(256, installation)+shared, quiet))

	cloud := "  c%d:\n    auth:\n      auth_url: https://k.example\n      user_id: u\n      password: p\n    region_name: r\n"
	opts := config.Options{Clouds: strings.Fields(repeat(256, "c%d "))}
	require.NoError(t, parseCheaply(t, "clouds.yaml", "clouds:\n"+repeat(1000, cloud), opts))
}

// Such ranges cost time and little memory, so TestLoadingIsCheapOrRefused would not notice them.
func TestManyWideRangesAreRefused(t *testing.T) {
	for _, wide := range []string{"B-\U0001e900", `B-\\x{1e900}`} {
		_, err := config.Parse([]byte(one+"[LoadBalancer]\nfloating-subnet = \"~(?i)["+strings.Repeat(wide, 30)+"]\""), quiet)
		assert.ErrorContains(t, err, "cloud.conf:7: there are more than 25 ranges")
	}
}

func TestARefusalNamesItsLineAndLimitButNoSecret(t *testing.T) {
	regions := repeat(255, "r%d,") + "east"
	conf, yaml := one+"regions = "+regions+"\n", entry+"    regions: ["+regions+"]\n"
	for want, text := range map[string]string{
		"cloud.conf: there are more than 30,000 lines":        one + strings.Repeat("\n", 30_000),
		"cloud.conf:7: there are more than 15,000 settings":   conf + "[Networking]\n" + repeat(60, "public-network-name = n%d\n"),
		"clouds.yaml:2: there are more than 15,000 settings":  yaml + repeat(60, "    has_%d: a\n"),
		"cloud.conf:1: there are more than 2 MiB":             conf + "token = " + hush + strings.Repeat("a", 9000),
		"clouds.yaml:2: there are more than 2 MiB":            yaml + "    token: " + hush + strings.Repeat("a", 9000),
		"cloud.conf:3007: there are more than 3,000 unknown":  one + "password = a\n" + strings.Repeat(hush+"\n", 3001),
		"clouds.yaml:3007: there are more than 3,000 unknown": entry + repeat(3001, "      "+hush+"%d:\n"),
		"cloud.conf:7: there are more than 4 KiB":             one + "[LoadBalancer]\nfloating-subnet = ~" + strings.Repeat("a", 4097),
	} {
		_, err := config.Parse([]byte(text), quiet)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), hush)
	}
}

// The limits are separate, so one file can come near all of them.
func TestAFileNearEveryLimitIsCheap(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector changes what a load allocates")
	}
	end := "[LoadBalancer]\nfloating-subnet = \"~(?i)" + strings.Repeat(`\\PL`, 1360) + "\"\n" + strings.Repeat("#\n", 14_000)
	start := one + repeat(255, "regions = r%d\n") + "[Route \"east\"]\n" + repeat(2990, "application-credentials-%d = a\n")
	for name, middle := range map[string]string{
		"unknown regions": repeat(10_000, "[Networking \"n%d\"]\n"),
		"repeated keys":   "[Instances \"east\"]\n" + strings.Repeat("partial-view='a\n", 10_000),
		"classes":         repeat(39, "[LoadBalancerClass \"c%d\"]\n"),
	} {
		err := parseCheaply(t, name, start+middle+end, quiet)
		assert.NotRegexp(t, overLimit, fmt.Sprint(err), name)
	}
}

func TestALargeCAIsReadOnceForAllRegions(t *testing.T) {
	secret := map[string][]byte{
		"clouds.yaml": []byte(entry + "    regions: [" + repeat(255, "r%d,") + "east]\n"),
		"cacert":      []byte(strings.Repeat(string(read(t, "testdata/cases/secret/cacert")), 200)),
	}
	require.NoError(t, assertCheap(t, "Secret", func() (*config.Config, error) { return config.FromSecret(secret, quiet) }))
}

func TestLimits(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	bomb := func(first, next string) string {
		text := entry + "a0: &a0 " + first + "\n"
		for i := range 12 {
			text += fmt.Sprintf("a%d: &a%[1]d "+next+"\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		}
		return text
	}
	parse(t, entry+"x: "+nested(31))
	for name, c := range map[string][2]string{
		"size":           {entry + strings.Repeat("#", 1<<20), "larger than 1 MiB"},
		"depth 33":       {entry + "x: " + nested(32), "clouds.yaml:7: the file is nested deeper than 32"},
		"depth 9,000":    {entry + "x: " + nested(9_000), "deeper than 32"},
		"wide then deep": {entry + "x: {" + strings.Repeat("abcdefghi,", 20_000) + "z: " + nested(32) + "}", "deeper than 32"},
		"brackets":       {entry + "x: " + nested(500_000), "clouds.yaml: there are more than 30,000 lines and YAML items"},
		"items":          {entry + "x: [" + strings.Repeat("a,", 500_000) + "]", "more than 30,000 lines and YAML items"},
		"cycle":          {entry + "x: &x {<<: *x}", "deeper than 32"},
		"aliases":        {bomb("[]", "[%[2]s]"), "expands through aliases"},
		"merges":         {bomb("{k: v}", "{<<: [%[2]s]}"), "expands through aliases"},
		"long text":      {entry + "x: &x " + strings.Repeat("a", 600_000) + "\ny: *x", "clouds.yaml:8: the file expands through aliases"},
	} {
		assert.ErrorContains(t, parseCheaply(t, name, c[0], quiet), c[1], name)
	}
}
