// @ts-check
// The API's JSON, as far as these pages read it. Only type checkers load this file.

/**
 * @typedef {"scheduled" | "open" | "paused" | "sold_out" | "closed" | "halted"} State
 * @typedef {"waiting" | "held" | "confirmed" | "cancelled" | "expired" | "missed"} Status
 * @typedef {{total: number, available: number, held: number, sold: number}} Counts
 * @typedef {{paused?: boolean, opens_at?: string | null, closes_at?: string | null}} Opening
 * @typedef {Counts & {id: string}} Pool
 *
 * @typedef {object} VariantSettings
 * @property {string} id
 * @property {number | null} [stock]
 * @property {number | null} [limit_per_user]
 * @property {Record<string, number>} [uses]
 * @property {boolean} [staff_only]
 * @typedef {VariantSettings & Counts & Opening & {state: State}} Variant
 *
 * @typedef {object} Line
 * @property {string | null} entries_from
 * @property {string | null} entries_until
 * @property {number} entries_per_user
 * @property {number | null} per_second
 * @property {number} capacity
 * @property {number} waiting
 * @property {string | null} seed_hash
 * @property {string | null} seed
 *
 * @typedef {object} ProductRules
 * @property {string} id
 * @property {State} state
 * @property {string} server_time
 * @property {number} batch
 * @property {number | null} limit_per_user
 * @property {number | null} hold_seconds
 * @property {boolean} amendable
 * @property {string} [priority_opens_at]
 * @property {string[]} [priority_codes]
 * @property {string} [priority_claim]
 * @property {Line} [line]
 * @property {Variant[]} [variants]
 * @property {Pool[]} [pools]
 * @property {number[]} [lost_segments]
 * @typedef {ProductRules & Counts & Opening} Product
 *
 * @typedef {object} Order
 * @property {string} order_id
 * @property {string} product_id
 * @property {string} user_id
 * @property {Status} status
 * @property {number} quantity
 * @property {{variant: string, quantity: number}[]} [items]
 * @property {number} version
 * @property {string} created_at
 * @property {string} updated_at
 * @property {string | null} expires_at
 * @property {string | null} reference
 * @property {Record<string, string>} [metadata]
 * @property {boolean} [refunded]
 * @property {boolean} [written_off]
 * @property {boolean} [superseded]
 * @property {boolean} [priority]
 * @property {number | null} [ahead]
 * @typedef {{type: Status, amended?: boolean, order: Order}} OrderEvent
 *
 * @typedef {object} Segment
 * @property {number} index
 * @property {string} node
 * @property {number} available
 * @property {number} held
 * @property {number} sold
 * @property {number} orders
 * @property {string} [error]
 *
 * @typedef {Record<"orders" | "entries" | "sold" | "expired" | "cancelled" | "refunded" | "refused", number>} Tally
 * @typedef {{at: string, orders: number, units: number}} Step
 * @typedef {object} ReportDetails
 * @property {string | null} first_order_at
 * @property {string | null} sold_out_at
 * @property {number} timeline_seconds
 * @property {Step[]} timeline
 * @property {(Tally & {id: string})[]} [variants]
 * @typedef {Tally & ReportDetails} Report
 *
 * @typedef {{id: string, kind: string, target: string, lag: number | null, checked_at: string}} Sink
 * @typedef {{user_id: string, reason: string | null, blocked_at: string}} Block
 */

export {};
