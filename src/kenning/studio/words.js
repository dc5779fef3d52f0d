// Words, numbers and dates in the user's language. English is the key, and `zh.js` has the Chinese.

import { isChinese, state } from './state.js'
import zh from './zh.js'

const UNITS = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 }
const locale = () => (isChinese() ? 'zh-CN' : navigator.language.startsWith('en') ? navigator.language : 'en')
const made = new Map()

/** Making a formatter takes far longer than using one. */
function formatter(kind, options) {
  const key = JSON.stringify([kind, locale(), options])
  if (!made.has(key)) made.set(key, new Intl[kind](locale(), options))
  return made.get(key)
}

/**
 * @param {string} english may hold {names}, and "one|many" forms that {n} chooses between
 * @param {Record<string, unknown>} [values]
 * @returns {string}
 */
export function t(english, values = {}) {
  const words = isChinese() && Object.hasOwn(zh, english) ? zh[english] : english
  const [one, many = one] = 'n' in values ? words.split('|') : [words]
  const fill = (whole, name) => (typeof values[name] === 'number' ? number(values[name]) : (values[name] ?? whole))
  return (values.n === 1 ? one : many).replace(/\{(\w+)\}/g, fill)
}

/** @type {(n: number) => string} */
export const number = (n) => formatter('NumberFormat').format(n)
/** @type {(n: number) => string} */
export const compact = (n) => formatter('NumberFormat', { notation: 'compact', maximumFractionDigits: 1 }).format(n)
/** @type {(share: number) => string} */
export const percent = (share) => formatter('NumberFormat', { style: 'percent' }).format(share)
/** @type {(time: number | null, timeZone?: string) => string} */
export const day = (time, timeZone) =>
  time ? formatter('DateTimeFormat', { dateStyle: 'medium', timeZone }).format(time) : t('undated')
/** @type {(time: number | null) => string} */
export const moment = (time) =>
  time ? formatter('DateTimeFormat', { dateStyle: 'medium', timeStyle: 'short' }).format(time) : t('undated')
/** @type {(options: Intl.DateTimeFormatOptions) => Intl.DateTimeFormat} */
export const dated = (options) => formatter('DateTimeFormat', options)
/** @type {(name: string | null) => string} */
export const hostName = (name) => state.hosts[name] ?? name ?? 'API'
/** @type {(one: {general: boolean, project: string | null}) => string} */
export const scopeName = (one) => (one.general ? t('every project') : (one.project ?? t('no project')))

/** @type {(milliseconds: number) => string} */
export function duration(milliseconds) {
  const unit = Object.keys(UNITS).find((name) => milliseconds >= 2 * UNITS[name]) ?? 'second'
  return formatter('NumberFormat', { style: 'unit', unit }).format(Math.round(milliseconds / UNITS[unit]))
}

/** @type {(bytes: number) => string} */
export const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`)
