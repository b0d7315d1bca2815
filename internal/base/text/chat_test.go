package text_test

import (
	"testing"

	"github.com/sandhold/sandhold/internal/base/text"
)

func TestChatLeavesNoMentionLinkOrMarkup(t *testing.T) {
	for given, want := range map[string]string{
		"Held docker/my_box-1.2 under INC-7, by ana: it leaks. 100% (née)": "Held docker/my_box-1.2 under INC-7, by ana: it leaks. 100% (née)",

		"<!channel> @here <@U1> #town ~square": "＜!channel＞ ＠here ＜＠U1＞ ＃town ～square",
		"[a](https://evil.example) a.example":  "［a］(https：//evil․example) a․example",
		"*a* _b_ __c__ `d` ||e|| $f$ &lt;":     "＊a＊ ＿b＿ ＿＿c＿＿ ｀d｀ ｜｜e｜｜ ＄f＄ ＆lt;",
		":smile: a\n> b\u202e":                 "：smile: a＼n＞ b＼u202e",
	} {
		if got := text.Chat(given); got != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}
