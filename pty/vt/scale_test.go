//go:build !long

package vt

// scale multiplies the number of generated cases.
const scale = 1
