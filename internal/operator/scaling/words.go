package scaling

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

func countPods(n int32) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprint(n, " pods")
}

// words writes 1m where Go writes 1m0s.
func words(d time.Duration) string {
	text := d.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// rounded keeps three digits, which is more than an estimate is good for.
func rounded(seconds float64) time.Duration {
	const longest = 1e9
	d := time.Duration(min(seconds, longest) * float64(time.Second))
	return d.Round(time.Duration(math.Pow10(max(len(strconv.FormatInt(int64(d), 10))-3, 0))))
}
