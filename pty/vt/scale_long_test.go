//go:build long

package vt

const scale = 40
