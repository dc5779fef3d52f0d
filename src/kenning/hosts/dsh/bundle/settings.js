// The few settings that must be known when the server is not there to ask.

import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/**
 * A setting that is one word or number, as it is written now.
 * @param {string} home
 * @param {string} name
 * @param {string} fallback the default in `kenning/settings.py`
 * @returns {string} in lower case
 */
export function setting(home, name, fallback) {
  const path = join(home, 'config.toml')
  const line = new RegExp(`^\\s*["']?${name}["']?\\s*=\\s*["']?\\s*(\\w*)`, 'im')
  const written = () => (existsSync(path) ? readFileSync(path, 'utf8').match(line)?.[1] : undefined)
  return (process.env[`KENNING_${name.toUpperCase()}`] || (written() ?? fallback)).trim().toLowerCase()
}

/**
 * @param {string} home
 * @param {string} name of a switch that is on by default
 * @returns {boolean}
 */
export function isOn(home, name) {
  return !['false', 'off', 'no', '0'].includes(setting(home, name, 'true'))
}

/**
 * @param {string} home
 * @param {string} name
 * @param {number} fallback
 * @returns {number}
 */
export function amount(home, name, fallback) {
  const value = Number(setting(home, name, `${fallback}`).replaceAll('_', ''))
  return Number.isInteger(value) ? value : fallback
}
