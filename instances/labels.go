package instances

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func regionLabel(node *corev1.Node) string {
	if label := node.Labels[corev1.LabelTopologyRegion]; label != "" {
		return label
	}
	return node.Labels[corev1.LabelFailureDomainBetaRegion]
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// labelValue turns text into a valid label value, and changes as little as it can.
func labelValue(text string) string {
	const ends = "._-"
	value := strings.Trim(notInLabel.ReplaceAllString(text, "-"), ends)
	return strings.TrimRight(value[:min(len(value), validation.LabelValueMaxLength)], ends)
}

func isLabelValue(text string) bool { return text != "" && labelValue(text) == text }
