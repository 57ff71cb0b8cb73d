package access

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

const (
	minPasswordSize = 8
	maxPasswordSize = 1024

	// tokenPrefix lets people and secret scanners tell a token.
	tokenPrefix = "patchouli_"
)

// Iterations is what OWASP advises for PBKDF2 with SHA-256. Only tests change it, before
// they start: under the race detector a hash can outlast a request.
var Iterations = 600_000

// CheckPassword says why a password will not do. The error does not quote it.
func CheckPassword(password string) error {
	if len(password) < minPasswordSize || len(password) > maxPasswordSize {
		return fmt.Errorf("a password has %d to %d bytes", minPasswordSize, maxPasswordSize)
	}
	if strings.HasPrefix(password, tokenPrefix) {
		return errors.New("a password must not begin as tokens do, with " + tokenPrefix)
	}
	return nil
}

// A passwordHash is the scheme, the iterations, the salt and the key, between spaces.
type passwordHash string

const hashFormat = "pbkdf2-sha256 %d %s %x"

// decoy makes a wrong name take as long as a wrong password.
func decoy() passwordHash {
	return passwordHash(fmt.Sprintf(hashFormat, Iterations, "decoy", []byte{0}))
}

func hashPassword(password string) passwordHash { return derive(password, Iterations, rand.Text()) }

func derive(password string, iterations int, salt string) passwordHash {
	key, err := pbkdf2.Key(sha256.New, password, []byte(salt), iterations, sha256.Size)
	if err != nil {
		return ""
	}
	return passwordHash(fmt.Sprintf(hashFormat, iterations, salt, key))
}

func (h passwordHash) matches(password string) bool {
	var (
		iterations int
		salt       string
		key        []byte
	)
	_, err := fmt.Sscanf(string(h), hashFormat, &iterations, &salt, &key)
	return err == nil && subtle.ConstantTimeCompare([]byte(h), []byte(derive(password, iterations, salt))) == 1
}

// NewToken returns a token with 130 random bits.
func NewToken() string { return tokenPrefix + strings.ToLower(rand.Text()) }

// A tokenHash needs no salt and no stretching, since a token cannot be guessed.
type tokenHash string

func hashToken(token string) tokenHash {
	if token == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(token))
	return tokenHash(hex.EncodeToString(sum[:]))
}
