// Numbers and times, in DSH's language.

import { language, t } from './dsh.js'

const UNITS = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000 })

/**
 * @param {number} count
 * @returns {string} as 12.3k, which is how DSH writes tokens in every language
 */
export function tokens(count) {
  return new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 }).format(count).replace('K', 'k')
}

/**
 * @param {string} key has a twin that ends in `.one`
 * @param {number} count
 * @returns {string}
 */
export const counted = (key, count) => t(count === 1 ? `${key}.one` : key, { count: count.toLocaleString(language()) })

/**
 * @param {number} time ms
 * @returns {string}
 */
export function when(time) {
  return new Date(time).toLocaleString(language(), {
    month: 'short',
    day: 'numeric',
    hour: 'numeric',
    minute: '2-digit',
  })
}

/**
 * @param {number | null} time ms
 * @returns {string}
 */
export function ago(time) {
  if (!time) return ''
  const [unit, ms] = UNITS.find(([, ms]) => Date.now() - time >= ms) ?? []
  return unit ? new Intl.RelativeTimeFormat(language()).format(-Math.floor((Date.now() - time) / ms), unit) : t('now')
}

/**
 * @param {number} ms
 * @returns {string}
 */
export function duration(ms) {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['second', 1000]
  const digits = ms < 1000 ? { maximumSignificantDigits: 1 } : { maximumFractionDigits: 1 }
  return new Intl.NumberFormat(language(), { style: 'unit', unit, ...digits }).format(ms / size)
}

/**
 * @param {...any} parts
 * @returns {string} those that are there, in a row
 */
export const dotted = (...parts) => parts.filter(Boolean).join(' · ')
